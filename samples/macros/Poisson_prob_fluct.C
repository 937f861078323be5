// The probability of N or more events from a background B +- SB, Gaussian or log-normal.
// After an idea in T. Dorigo's 2018 lectures on statistics.

void Poisson_prob_fluct(double B = 5.2, double SB = 1.0, int N = 12, bool logNormal = false, int Ndraws = 10000) {
   int Nbins = N < 20 ? 2 * N : 3 * N / 2;
   TH1D *all = new TH1D("all", "Smeared Poisson distribution;events", Nbins, -0.5, Nbins - 0.5);
   TH1D *tail = new TH1D("tail", "", Nbins, -0.5, Nbins - 0.5);
   TH1D *logP = new TH1D("logP", "p of each draw;ln p", 100, -10., 0.);
   TH1D *drawn = new TH1D("drawn", "Backgrounds;B", 100, B - 5 * SB, B + 5 * SB);

   double p = 0;
   for (int draw = 0; draw < Ndraws; draw++) {
      double mean = logNormal ? exp(gRandom->Gaus(log(B), SB / B)) : gRandom->Gaus(B, SB);
      if (mean < 0) mean = 0;
      drawn->Fill(mean);

      double term = exp(-mean);
      for (int n = 0; n < Nbins; n++) {
         all->Fill(n, term / Ndraws);
         if (n >= N) tail->Fill(n, term / Ndraws);
         term *= mean / (n + 1);
      }
      double here = TMath::Gamma(N, mean);
      logP->Fill(log(here));
      p += here / Ndraws;
   }
   cout << "p = " << p << endl;
   cout << "Z = " << sqrt(2.) * TMath::ErfInverse(1 - 2 * p) << endl;

   TCanvas *canvas = new TCanvas("Poisson_prob_fluct", "", 900, 700);
   canvas->Divide(2, 2);
   canvas->GetPad(2)->SetLogy();
   all->SetStats(0);
   tail->SetFillColor(kBlue);
   for (int pad = 1; pad <= 2; pad++) {
      canvas->cd(pad);
      all->DrawClone("HIST");
      tail->DrawClone("HIST SAME");
   }
   canvas->cd(3);
   logP->Draw();
   canvas->cd(4);
   drawn->Draw();
}
