// How often t +- sigma holds the true load of a die, and how often it rejects a fair one.
// After an idea in T. Dorigo's 2018 lectures on statistics.

// Throw a die of load `truth` N times, and estimate the load.
void estimate(int N, double truth, double &t, double &sigma) {
   int ones = 0, sixes = 0;
   for (int i = 0; i < N; i++) {
      double u = gRandom->Rndm();
      if (u < 1. / 6 - truth / 2) ones++;
      else if (u > 5. / 6 - truth) sixes++;
   }
   int middle = N - ones - sixes;
   double b = -3. * (7 * ones + middle + 10 * sixes);
   double c = 8 * sixes - 4 * ones - middle;
   t = (-b - sqrt(b * b - 72. * N * c)) / (36. * N);

   double curvature = 9. * middle / pow(4 - 3 * t, 2);
   if (ones > 0) curvature += 9. * ones / pow(1 - 3 * t, 2);
   if (sixes > 0) curvature += 36. * sixes / pow(1 + 6 * t, 2);
   sigma = 1 / sqrt(curvature);
}

void Die5(int N = 30, int Ntoys = 400, double load = 0.1) {
   double t, sigma;

   TH1D *coverage = new TH1D("coverage", "Coverage of t #pm #sigma;true t;coverage", 10, -1. / 6, 1. / 3);
   for (int bin = 1; bin <= 10; bin++) {
      double truth = coverage->GetBinCenter(bin);
      int covered = 0;
      for (int toy = 0; toy < Ntoys; toy++) {
         estimate(N, truth, t, sigma);
         if (fabs(t - truth) < sigma) covered++;
      }
      coverage->SetBinContent(bin, (double)covered / Ntoys);
      printf("t = %6.3f  coverage %.4f\n", truth, coverage->GetBinContent(bin));
   }

   // A fair die is rejected at 5% if t is more than 1.96 sigma from 0.
   TGraph *power = new TGraph();
   power->SetTitle("Power against a fair die;throws;power");
   for (int throws = 20; throws <= 160; throws *= 2) {
      int rejected = 0;
      for (int toy = 0; toy < Ntoys; toy++) {
         estimate(throws, load, t, sigma);
         if (fabs(t) > 1.96 * sigma) rejected++;
      }
      power->SetPoint(power->GetN(), throws, (double)rejected / Ntoys);
      printf("N = %3d  power %.4f\n", throws, (double)rejected / Ntoys);
   }

   TCanvas *canvas = new TCanvas("Die5", "", 1000, 450);
   canvas->Divide(2, 1);
   canvas->cd(1);
   coverage->SetStats(0);
   coverage->SetMinimum(0);
   coverage->SetMaximum(1);
   coverage->Draw();
   TLine *nominal = new TLine(-1. / 6, 0.6827, 1. / 3, 0.6827);
   nominal->SetLineStyle(kDashed);
   nominal->Draw();
   canvas->cd(2);
   power->SetMarkerStyle(20);
   power->Draw("ALP");
}
