// The coverage of flip-flopping, without toys.
// After an idea in T. Dorigo's 2018 lectures on statistics.

double Phi(double z) { return 0.5 * (1 + TMath::Erf(z / sqrt(2.))); }

void Coverage(double alpha = 0.05, double threshold = 5) {
   double z1 = sqrt(2.) * TMath::ErfInverse(1 - 2 * alpha);
   double z2 = sqrt(2.) * TMath::ErfInverse(1 - alpha);
   if (threshold < z1 + z2) {
      cout << "The threshold must be at least " << z1 + z2 << endl;
      return;
   }

   TH1D *coverage = new TH1D("coverage", "Coverage of flip-flopping", 1000, 0., 2 * threshold);
   for (int bin = 1; bin <= coverage->GetNbinsX(); bin++) {
      double mu = coverage->GetBinCenter(bin);
      double below = Phi(threshold - mu); // the probability of quoting a limit
      double value = 1 - alpha;
      if (mu < z1) value = below;
      else if (mu < threshold - z2) value = below - alpha;
      else if (mu < threshold + z1) value = 1 - 1.5 * alpha;
      else if (mu < threshold + z2) value = 1 - alpha / 2 - below;
      coverage->SetBinContent(bin, value);
      if (bin % 100 == 70) printf("mu = %.3f  coverage %.5f\n", mu, value);
   }

   TCanvas *canvas = new TCanvas("Coverage");
   coverage->SetStats(0);
   coverage->SetXTitle("#mu");
   coverage->SetMinimum(1 - 2 * alpha);
   coverage->Draw();
   canvas->Print("Coverage.eps");
}
