// A constant fitted to Poisson counts: Neyman's chi-square gives one too few, Pearson's a half too many.
// After an idea in T. Dorigo's 2018 lectures on statistics.

void Constant_fit(double mean = 50, int Nrep = 20) {
   const char *names[3] = {"Neyman", "Pearson", "likelihood"};
   const char *options[3] = {"Q0", "Q0PF", "Q0L"}; // without F, ROOT fits pol0 by a linear method that ignores P
   double average[3] = {0, 0, 0};

   TH1D *counts = new TH1D("counts", "", 100, 0., 100.);
   for (int rep = 0; rep < Nrep; rep++) {
      for (int bin = 1; bin <= 100; bin++) counts->SetBinContent(bin, gRandom->Poisson(mean));
      for (int k = 0; k < 3; k++) {
         counts->Fit("pol0", options[k]);
         average[k] += counts->GetFunction("pol0")->GetParameter(0) / Nrep;
      }
   }
   for (int k = 0; k < 3; k++) printf("%-10s %.2f\n", names[k], average[k]);
}
