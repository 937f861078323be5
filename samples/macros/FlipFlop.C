// Choosing between an upper limit and an interval after seeing x spoils the coverage.
// After an idea in T. Dorigo's 2018 lectures on statistics.

void FlipFlop(double alpha = 0.05, double D = 4.5, int Npexp = 1000) {
   double oneSided = sqrt(2.) * TMath::ErfInverse(1 - 2 * alpha);
   double twoSided = sqrt(2.) * TMath::ErfInverse(1 - alpha);
   cout << "critical values " << oneSided << " and " << twoSided << endl;

   TH1D *coverage = new TH1D("coverage", "Coverage of flip-flopping;#mu;coverage", 100, 0., 10.);
   for (int bin = 1; bin <= 100; bin++) {
      double mu = coverage->GetBinCenter(bin);
      int covered = 0;
      for (int i = 0; i < Npexp; i++) {
         double x = gRandom->Gaus(mu, 1.);
         if (x < D) covered += mu <= TMath::Max(x, 0.) + oneSided;
         else covered += fabs(x - mu) <= twoSided;
      }
      coverage->SetBinContent(bin, covered / (double)Npexp);
   }
   cout << "mean coverage for mu from 3 to 6: " << coverage->Integral(31, 60) / 30 << endl;

   TH1D *low = new TH1D("low", "", 1500, -5., 10.);
   TH1D *high = new TH1D("high", "The belt;x;#mu", 1500, -5., 10.);
   for (int bin = 1; bin <= 1500; bin++) {
      double x = low->GetBinCenter(bin);
      low->SetBinContent(bin, x < D ? 0 : x - twoSided);
      high->SetBinContent(bin, x < D ? TMath::Max(x, 0.) + oneSided : x + twoSided);
   }

   gStyle->SetOptStat(0);
   new TCanvas("FlipFlop");
   coverage->SetMinimum(1 - 3 * alpha);
   coverage->SetMaximum(1.);
   coverage->Draw();
   new TCanvas("FlipFlop_belt");
   high->SetMinimum(0.);
   high->Draw();
   low->Draw("SAME");
}
