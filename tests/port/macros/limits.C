using namespace ROOT::Math;
namespace study {
constexpr double level = 0.9;
typedef unsigned int Count;
auto tail(Count n, double b) { return poisson_cdf_c(n - 1, b); }
}

void limits(double background = 3.2)
{
   TFeldmanCousins belt(study::level);
   for (study::Count n{2}; n <= 8; n += 3) {
      const auto p = study::tail(n, background);
      std::cout << n << ": " << std::setprecision(4) << p << ' ' << normal_quantile_c(p, 1) << ' ' << std::setprecision(2)
                << belt.CalculateUpperLimit(n, background) << '\n';
   }
   std::cout << std::setprecision(5) << TMath::Prob(12.5, 7) << ' ' << TEfficiency::ClopperPearson(20, 3, 0.683, true) << ' '
             << static_cast<int>(TMath::Binomial(10, 3)) / 7 << std::endl;
   TMatrixD m(2, 2);
   m(0, 0) = 2; m(0, 1) = m(1, 0) = 1; m[1][1] = 3;
   std::cout << m.Determinant() << ' ';
   m.Invert();
   std::cout << m(0, 1) << std::endl;
}
