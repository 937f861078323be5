// Floats beside integers, wrapping, NaN, and what the preprocessor already knows.
#include <numeric>

void single_precision() {
  float s = 0;
  int n = 0;
  for (float x = 0; x < 1; x += 0.1) n++;
  for (int i = 0; i < 1000; i++) s += 0.1;
  printf("%d %.9g\n", n, s);
  float c = 0.1;
  cout << (c == 0.1) << (c > 0.1) << (c == 0.1f) << endl;
  int big = 16777217;
  float f = big;
  float one = 1;
  cout << (f == big) << " " << (int)(big * one) << " " << (int)(big + one) << endl;
  Float_t a = 1.1, b = 3.3;
  printf("%.12g %.12g %.12g %.12g %.12g %.12g\n", sqrt(a), TMath::Sqrt(a), pow(a, 2), pow(a, b), a * b / 3,
         fabs(a - b));
  printf("%.12g %.12g %.12g\n", a / b * 100, TMath::Power(a, b), -a * b);
  int k = 7;
  k *= 0.5;
  k += 0.9;
  k -= 0.1;
  cout << k << endl;
  float m = 1e30;
  cout << m * m << endl;
}

void wrapping() {
  unsigned h = 2166136261u;
  for (char c : string("abc")) {
    h ^= c;
    h *= 16777619;
  }
  cout << h << endl;
  unsigned long long z = 1;
  z <<= 63;
  z *= 3;
  cout << z << " " << (1u << 31) << " " << (-7 >> 1) << endl;
  unsigned char u = 250;
  u += 10;
  char c = 127;
  c++;
  cout << (int)u << " " << (int)c << endl;
  unsigned n = 0;
  n--;
  cout << n << endl;
  n++;
  cout << n << endl;
  char q = -1;
  int qq = q;
  cout << qq << " " << q * 2 << endl;
}

void nan_in_min_and_max() {
  double z = 0, n = z / z;
  cout << isnan(TMath::Max(0., n)) << isnan(TMath::Max(n, 0.)) << isnan(TMath::Min(1., n)) << isnan(fmax(n, 1.))
       << isnan(fmin(n, 1.)) << isnan(max(n, 1.)) << isnan(max(1., n)) << endl;
}

void algorithms_convert() {
  vector<float> v(1000, 0.1f);
  vector<double> d = {1.5, 2.5, 3.75};
  printf("%.9g %.9g %d\n", accumulate(v.begin(), v.end(), 0.f), accumulate(v.begin(), v.end(), 0.),
         accumulate(d.begin(), d.end(), 0));
  printf("%.12g\n", inner_product(v.begin(), v.end(), v.begin(), 0.0));
  vector<int> k(3);
  copy(d.begin(), d.end(), k.begin());
  cout << k[0] + k[1] + k[2] << endl;
  vector<int> m;
  m.assign(d.begin(), d.end());
  cout << m[0] << endl;
  m.insert(m.end(), d.begin(), d.end());
  cout << m.back() << endl;
  vector<double> e(2);
  copy(k.begin(), k.begin() + 2, e.begin());
  cout << e[0] / e[1] << endl;
}

void two_letters_mu() {
  double µ = 1, μ = 2;
  cout << µ + μ << endl;
}

#ifndef M_PI
#define M_PI 3.14
#endif

void predefined() { cout << M_PI << endl; }

#define SQR(x) x *x
#define N 5
#define HALF 1 / 2
#define BIG 1e3
#define NEG -2
#define SHOW(x) cout << #x << " = " << x << endl

void defines() {
  int a[N] = {1};
  cout << SQR(1 + 2) << " " << 4. * HALF << " " << BIG / 3 << " " << 3 - NEG << endl;
  SHOW(a[0] + 1);
}

double halve(double x) { return x / 2; }

int ih(int x) { return x / 2; }

double ap(double (*f)(double), int n) { return f(n); }

double ap2(int (*f)(int), double x) { return f(x); }

void inc(double &x) { x++; }

void ap3(void (*f)(double &), double &x) { f(x); }

void function_pointers() {
  double z = 1;
  ap3(inc, z);
  cout << ap(halve, 3) << " " << ap2(ih, 5.5) << " " << z << endl;
}

void types_of_results() {
  TH1D *h = new TH1D("types", "", 10, 0, 5);
  h->Fill(1);
  h->Fill(2);
  h->Fill(2);
  TF1 *f = new TF1("f", "[0]*x", 0, 5);
  f->SetParameter(0, 3);
  TGraph *g = new TGraph();
  g->SetPoint(0, 1, 3);
  g->SetPoint(1, 2, 5);
  TLine l(1, 1, 3, 3);
  cout << h->GetEntries() / 2 << " " << h->GetNbinsX() / 4 << " " << h->GetXaxis()->GetXmax() / 2 << " "
       << h->GetMaximum() / 4 << " " << h->GetMaximumBin() / 2 << " " << h->FindBin(2.2) / 2 << " " << h->Integral() / 2
       << " " << h->GetBinContent(5) / 4 << endl;
  cout << f->GetParameter(0) / 2 << " " << f->GetXmax() / 2 << " " << f->Eval(1) / 2 << " " << f->GetNpar() / 2 << " "
       << g->GetN() / 4 << " " << g->GetY()[0] / 2 << " " << g->GetPointY(0) / 2 << " " << g->Eval(1) / 2 << " "
       << l.GetX2() / 2 << endl;
  h->SetMaximum(5);
  cout << h->GetMaximum() / 2 << " " << h->GetMaximumStored() / 2 << endl;
  cout << TMath::Power(3, 1) / 2 << " " << TMath::Abs(-3) / 2 << " " << TMath::Max(3, 2) / 2 << " "
       << TMath::Factorial(3) / 4 << " " << TMath::Binomial(3, 1) / 2 << " " << TMath::Floor(3.5) / 2 << " "
       << TMath::Nint(2.5) / 3 << " " << TMath::Sq(3) / 2 << " " << pow(3, 1) / 2 << " " << abs(-3) / 2 << " "
       << abs(-3.5) << " " << TMath::Sign(3, -1) / 2 << endl;
  TLorentzVector v(1, 1, 3, 5);
  TVector3 w(1, 3, 5);
  cout << v.Pz() / 2 << " " << v.E() / 2 << " " << v[2] / 2 << " " << v(3) / 2 << " " << w.Y() / 2 << " " << (w * w) / 2
       << " " << w.Dot(w) / 2 << " " << w[1] / 2 << endl;
  TMatrixD m(2, 2);
  m(0, 0) = 3;
  m[1][1] = 5;
  TVectorD t(2);
  t[0] = 3;
  cout << m(0, 0) / 2 << " " << m[1][1] / 2 << " " << m.Determinant() / 2 << " " << t(0) / 2 << " " << m.GetNrows() / 4
       << endl;
  TParameter<double> p("p", 3);
  TParameter<int> q("q", 3);
  cout << p.GetVal() / 2 << " " << q.GetVal() / 2 << endl;
}

void arrays_in_tmath() {
  double a[5] = {3, 1, 4, 1, 5};
  int k[5] = {3, 1, 4, 1, 6};
  float f[3] = {.1, .2, .4};
  cout << TMath::Mean(5, k) << " " << TMath::Median(5, k) / 2 << " " << TMath::RMS(5, a) << " "
       << TMath::MaxElement(5, k) / 4 << " " << TMath::LocMax(5, a) / 3 << " " << TMath::Mean(3, f) << " "
       << TMath::Mean(3, &a[1]) << endl;
  double e[4] = {0, 1, 2, 5};
  cout << TMath::BinarySearch(4, e, 3.) << " " << TMath::BinarySearch(4, e, 5.) / 2 << endl;
  vector<double> v(a, a + 5);
  cout << TMath::Mean(v.begin(), v.end()) << " " << TMath::RMS(v.begin(), v.end()) << endl;
  cout << TMath::Mean(a, a + 3) << endl;
}

void arithmetic() {
  single_precision();
  wrapping();
  nan_in_min_and_max();
  algorithms_convert();
  two_letters_mu();
  predefined();
  defines();
  function_pointers();
  types_of_results();
  arrays_in_tmath();
}
