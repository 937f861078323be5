void write_tree() {
   TFile file("trees_events.root", "RECREATE");
   TTree *tree = new TTree("events", "");
   Int_t n; Float_t met; Double_t pt[4];
   std::vector<float> eta;
   tree->Branch("n", &n, "n/I");
   tree->Branch("met", &met, "met/F");
   tree->Branch("pt", pt, "pt[n]/D");
   tree->Branch("eta", &eta);
   for (int event = 0; event < 200; event++) {
      n = gRandom->Integer(5);
      met = gRandom->Exp(30);
      eta.clear();
      for (int j = 0; j < n; j++) { pt[j] = gRandom->Uniform(20, 100); eta.push_back(gRandom->Uniform(-2, 2)); }
      tree->Fill();
   }
   tree->Write();
   file.Close();
}

void trees() {
   write_tree();
   TFile *file = TFile::Open("trees_events.root");
   if (!file || file->IsZombie()) return;
   TTree *tree = nullptr;
   file->GetObject("events", tree);
   Int_t n; Float_t met; Double_t pt[4];
   std::vector<float> *eta = 0;
   tree->SetBranchAddress("n", &n);
   tree->SetBranchAddress("met", &met);
   tree->SetBranchAddress("pt", pt);
   tree->SetBranchAddress("eta", &eta);
   double sum = 0, mass = 0; int central = 0;
   Long64_t entries = tree->GetEntries();
   for (Long64_t entry = 0; entry < entries; entry++) {
      tree->GetEntry(entry);
      if (met < 10) continue;
      TLorentzVector total, jet;
      for (int j = 0; j < n; j++) {
         sum += pt[j] / n;
         central += fabs(eta->at(j)) < 1;
         jet.SetPtEtaPhiM(pt[j], (*eta)[j], j, 5);
         total += jet;
      }
      mass += total.M();
   }
   TH1F *h = new TH1F("h", "", 10, 0, 100);
   tree->Draw("met>>h", "n>1", "goff");
   cout << entries / 3 << " " << sum << " " << central << " " << mass << " " << h->GetMean() << " " << tree->GetEntries("met>50") << endl;
}
