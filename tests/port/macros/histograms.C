// An unnamed macro in the style of CINT.
{
   gRandom->SetSeed(7);
   h = new TH1F("h", "decay;t", 20, 0, 10);
   TH2D plane("plane", "", 5, 0, 1, 5, 0, 1);
   TH1D *parts[2];
   for (Int_t k = 0; k < 2; k++) parts[k] = new TH1D(Form("part%d", k), "", 4, 0, 1);
   for (Int_t i = 0; i < 2000; i++) {
      h->Fill(gRandom->Exp(2.));
      Double_t u = gRandom->Rndm(), v = gRandom->Rndm();
      plane.Fill(u, u * v);
      parts[i % 2]->Fill(v, u);
   }
   cout << h->GetEntries() / 3 << " " << h->GetNbinsX() / 3 << " " << h->GetMean() << " " << h->GetRMS() << endl;
   cout << h->GetMaximumBin() / 2 << " " << h->GetBinContent(3) / 7 << " " << h->GetXaxis()->FindBin(3.3) / 2 << endl;
   Double_t error, level[2] = {0.5, 0.9}, quantile[2];
   Double_t area = h->IntegralAndError(2, 5, error);
   h->GetQuantiles(2, quantile, level);
   printf("%.1f +- %.3f, %.4f %.4f\n", area, error, quantile[0], quantile[1]);
   TH1D *ratio = (TH1D *)parts[0]->Clone("ratio");
   ratio->Divide(parts[1]);
   printf("%.4f %.4f %.4f %.4f\n", ratio->GetBinContent(1), ratio->GetBinError(1), plane.GetCorrelationFactor(),
          plane.ProjectionY()->GetMean());
   delete ratio;
}
