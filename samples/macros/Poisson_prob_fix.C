// The probability of N or more events from a known background B.
// After an idea in T. Dorigo's 2018 lectures on statistics.

void Poisson_prob_fix(double B = 5.2, int N = 12) {
   int Nbins = N < 20 ? 2 * N : 3 * N / 2;
   TH1D *all = new TH1D("all", "Poisson distribution;events;probability", Nbins, -0.5, Nbins - 0.5);
   TH1D *tail = new TH1D("tail", "", Nbins, -0.5, Nbins - 0.5);
   for (int n = 0; n < Nbins; n++) {
      all->SetBinContent(n + 1, TMath::Poisson(n, B));
      if (n >= N) tail->SetBinContent(n + 1, TMath::Poisson(n, B));
   }

   // The tail itself: one minus the rest would lose every digit near 1e-16.
   double p = TMath::Gamma(N, B);
   cout << "P(n >= " << N << " | " << B << ") = " << p << endl;
   cout << "Z = " << -TMath::NormQuantile(p) << endl;

   TCanvas *canvas = new TCanvas("Poisson_prob_fix", "", 600, 700);
   canvas->Divide(1, 2);
   canvas->GetPad(2)->SetLogy();
   all->SetLineWidth(2);
   all->SetStats(0);
   tail->SetFillColor(kBlue);
   for (int pad = 1; pad <= 2; pad++) {
      canvas->cd(pad);
      all->Draw();
      tail->Draw("SAME");
   }
}
