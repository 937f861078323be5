// The load t of a die, by maximum likelihood: P(1) = 1/6 - t/2, P(2..5) = 1/6 - t/8, P(6) = 1/6 + t.
// After an idea in T. Dorigo's 2018 lectures on statistics.
#include <iostream>
using namespace std;

void Die(int N = 100) {
   int ones = 0, middle = 0, sixes = 0;
   for (int i = 0; i < N; i++) {
      int face = 1 + (int)gRandom->Uniform(0., 6.);
      if (face == 1) ones++;
      else if (face == 6) sixes++;
      else middle++;
   }
   cout << "ones " << ones << ", twos to fives " << middle << ", sixes " << sixes << endl;

   // The likelihood is stationary at the smaller root of a t^2 + b t + c.
   double a = 18. * N;
   double b = -3. * (7 * ones + middle + 10 * sixes);
   double c = 8 * sixes - 4 * ones - middle;
   double t = (-b - sqrt(b * b - 4 * a * c)) / (2 * a);

   double curvature = 9. * middle / pow(4 - 3 * t, 2);
   if (ones > 0) curvature += 9. * ones / pow(1 - 3 * t, 2);
   if (sixes > 0) curvature += 36. * sixes / pow(1 + 6 * t, 2);
   double sigma = 1 / sqrt(curvature);

   cout << "t = " << t << " +- " << sigma << endl;
   cout << "P(1)    = " << 1. / 6 - t / 2 << " +- " << sigma / 2 << endl;
   cout << "P(2..5) = " << 1. / 6 - t / 8 << " +- " << sigma / 8 << endl;
   cout << "P(6)    = " << 1. / 6 + t << " +- " << sigma << endl;
}
