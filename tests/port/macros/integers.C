#include <cstdio>
#define SQUARE(x) x * x
#define TEN 10
#ifdef NOT_DEFINED
this is not C++
#else
#define SUM 2 + 3
#endif

unsigned int state = 12345u;
unsigned int next_random() { state = state * 1664525u + 1013904223u; return state >> 8; }
long factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
int half(int n) { return n / 2; }
double half(double x) { return x / 2; }

void integers()
{
   int a = -7, b = 2;
   printf("%d %d %d %d %d\n", a / b, a % b, 7 / -b, 7 % -b, 1 / 2);
   printf("%g %g %g %g\n", (double)a / b, (Double_t)(a) / b, double(a / b), 1 / 2 * 3.0);
   printf("%d %d %d\n", SQUARE(1 + 2), SUM * 2, TEN / 3);
   int n = 7.9; n += 0.6; n *= 1.5; n /= 4; n -= 3 - 1;
   double x = 7; x /= 2;
   printf("%d %g %d %g %d\n", n, x, half(7), half(7.), (Int_t)-2.7);
   for (int i = 0; i < 3; ++i) printf("%u ", next_random());
   unsigned u = 3; u -= 5;
   ULong64_t big = 1ULL << 40;
   Short_t small = 40000;
   printf("%u %llu %ld %d %x %o %05d|%-4d|%+.2e|%*d|%c%%\n", u, big, factorial(18), small, 255, 010, 42, 7, 1234.5, 4, 9, 65);
   printf("%d %d %d %d\n", 3 > 2 > 1, 1 | 2 == 2, 5 && 7, !5 + 1);
   char c = 'a'; c += 2; c++;
   cout << c << " " << c - 'a' << " " << (char)(c + 1) << " " << (a < b) << " " << 1e6 << " " << 1000000 << endl;
   float sum = 0; int steps = 0;
   for (float f = 0; f < 1; f += 0.1f) steps++;
   for (int i = 0; i < 20000; i++) sum += 0.1;
   float share = 0.29; int percent = share * 100;
   cout << steps << " " << sum << " " << percent << endl;
   double zero = 0;
   cout << 1 / zero << " " << log(zero) << " " << std::isnan(sqrt(-1 + zero)) << " " << round(2.5) << " " << floor(7.5) / 2
        << " " << pow(2, 3) / 3 << " " << abs(-7) / 2 << " " << std::max(1, 5) / 2 << " " << TMath::Nint(7.2) / 2 << endl;
   cout << (true ? 1 : 2.5) / 2 << " " << TMath::Abs(-5) / 2 << " " << TMath::Power(3, 2) / 2 << endl;
}
