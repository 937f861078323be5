// The bins of a resampled histogram vary more than Poisson counts do: m (1 + f), not m.
// After an idea in T. Dorigo's 2018 lectures on statistics.
#include <iostream>
#include <vector>

void Bootstrap_variance(double Ndata = 10000, int Nrep = 100, double fracBoot = 1) {
   const int Nbins = 100;
   double average = 0;
   for (int rep = 0; rep < Nrep; rep++) {
      int size = gRandom->Poisson(Ndata);
      std::vector<double> data;
      for (int i = 0; i < size; i++) data.push_back(gRandom->Uniform(0., Nbins));

      int counts[Nbins] = {0};
      int drawn = gRandom->Poisson(fracBoot * Ndata);
      for (int i = 0; i < drawn; i++) {
         int index = gRandom->Uniform(0., size);
         counts[(int)data[index]]++;
      }

      double mean = (double)drawn / Nbins, squares = 0;
      for (int bin = 0; bin < Nbins; bin++) squares += pow(counts[bin] - mean, 2);
      average += squares / (Nbins - 1) / Nrep;
   }
   double m = fracBoot * Ndata / Nbins;
   std::cout << "variance of the bins " << average << std::endl;
   std::cout << "compound Poisson     " << m * (1 + fracBoot) << std::endl;
   std::cout << "Poisson              " << m << std::endl;
}
