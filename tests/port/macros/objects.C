// What is a copy and what is shared.
#include <set>

void boost(TLorentzVector v) { v.Boost(0, 0, .5); }

void boostr(TLorentzVector &v) { v.Boost(0, 0, .5); }

struct Tagged {
  TLorentzVector p;
  int b;
};

void references_to_elements() {
  TLorentzVector a, b;
  a.SetPtEtaPhiM(30, 1, 2, .1);
  b = a;
  b.SetPx(3);
  TLorentzVector s = a;
  s += b;
  boost(a);
  cout << a.Pz() << " " << s.M() << endl;
  boostr(a);
  cout << a.Pz() << " " << a * b << " " << (a - b).Pt() << " " << (a * 2).E() << " " << (-a).E() << endl;
  vector<Tagged> js;
  Tagged j;
  j.p = a;
  j.b = 1;
  js.push_back(j);
  j.p = b;
  js.push_back(j);
  sort(js.begin(), js.end(), [](const Tagged &x, const Tagged &y) { return x.p.Pt() < y.p.Pt(); });
  cout << js[0].p.Pt() << " " << js[1].p.Pt() << endl;
  TLorentzVector l[2];
  l[0] = a;
  l[1] = l[0];
  l[1].SetE(1);
  cout << l[0].E() << " " << (a == l[0]) << endl;
  TVector3 v = a.Vect();
  v.SetX(0);
  cout << a.Px() << endl;
  TLorentzVector &lead = l[0];
  l[0] = b;
  cout << lead.Px() << endl;
  TLorentzVector *pp = &l[1];
  l[1] = b;
  cout << pp->Px() << endl;
  Tagged &first = js[0];
  swap(js[0], js[1]);
  cout << first.p.Pt() << endl;
}

struct Jet {
  double pt, eta;
  int flavour = 5;

  Jet() : pt(0), eta(0) {}

  Jet(double p, double e = 1) : pt(p), eta(e) {}

  bool operator<(const Jet &o) const { return pt > o.pt; }

  bool operator==(const Jet &o) const { return pt == o.pt; }

  double twice() const { return 2 * pt; }
};

struct Box {
  Jet *lead;
  int n;
};

void constructors() {
  vector<Jet> v;
  v.emplace_back(3, 2);
  v.push_back(Jet(7));
  v.push_back({5, 0.5});
  v.resize(4);
  sort(v.begin(), v.end());
  for (const auto &j : v) cout << j.twice() << ":" << j.eta << j.flavour << " ";
  cout << (v[0] == v[1]) << (v[0] == Jet(7)) << (find(v.begin(), v.end(), Jet(5)) - v.begin()) << endl;
  pair<int, Jet *> p(1, &v[0]);
  auto q = p;
  q.second->pt = 99;
  cout << v[0].pt << endl;
  map<int, Jet *> m;
  m[0] = &v[1];
  for (auto kv : m) kv.second->pt = 42;
  cout << v[1].pt << endl;
  vector<pair<double, TLorentzVector>> w;
  TLorentzVector l(1, 0, 0, 2);
  w.push_back(make_pair(1., l));
  auto c = w[0];
  c.second.SetPx(5);
  cout << w[0].second.Px() << endl;
  Jet *n = new Jet(2, 3);
  Jet arr[2];
  arr[1] = *n;
  n->pt = 0;
  cout << arr[1].pt << endl;
  Box b{&v[0], 1};
  Box d = b;
  d.lead->pt = 1;
  cout << v[0].pt << endl;
}

class Counter {
 public:
  Counter();
  Counter(int s);
  ~Counter();
  void Add(double w = 1);
  double Sum() const;

 private:
  double sum;
};

Counter::Counter() : sum(0) {}

Counter::Counter(int s) : sum(s) {}

Counter::~Counter() {}

void Counter::Add(double w) { sum += w; }

double Counter::Sum() const { return sum; }

void methods_outside() {
  Counter c;
  c.Add();
  c.Add(2);
  Counter d(4);
  cout << c.Sum() << d.Sum() << endl;
}

void pairs_and_maps() {
  map<int, double> m;
  m[3] += 1;
  m[1] = 2;
  m[3]++;
  map<string, vector<int>> g;
  g["b"].push_back(1);
  g["a"].push_back(2);
  for (auto &kv : g) cout << kv.first << kv.second.size();
  for (map<int, double>::iterator it = m.begin(); it != m.end(); ++it) {
    it->second /= 4;
    cout << it->first << ":" << it->second << " ";
  }
  cout << endl;
  vector<pair<double, int>> v;
  v.push_back(make_pair(3, 2.7));
  v.push_back({1, 5});
  v.emplace_back(2, 1);
  sort(v.begin(), v.end());
  cout << v[2].first / 2 << " " << v[2].second << endl;
  map<int, int> c;
  c.insert(make_pair(1.5, 2.5));
  cout << c[1] << c.count(1.2) << endl;
  map<pair<int, int>, int> pp;
  pp[{1, 2}] = 3;
  pp[make_pair(1, 2)]++;
  cout << pp.size() << pp[{1, 2}] << endl;
}

void sets() {
  set<int> s;
  for (int x : {3, 1, 3, 2}) s.insert(x);
  for (int x : s) cout << x;
  cout << s.size() << s.count(2) << (s.find(7) == s.end()) << endl;
  s.erase(1);
  cout << *s.begin() << s.insert(2).second << endl;
}

void reordering() {
  vector<double> v = {3, 1, 4, 1, 5, 9, 2};
  sort(v.rbegin(), v.rend());
  cout << v[0] << endl;
  nth_element(v.begin(), v.begin() + 3, v.end());
  cout << v[3] << endl;
  sort(v.begin(), v.end());
  v.erase(unique(v.begin(), v.end()), v.end());
  cout << v.size() << endl;
  v.erase(remove_if(v.begin(), v.end(), [](double x) { return x > 4; }), v.end());
  cout << v.size() << endl;
}

void filled_with_copies() {
  vector<vector<int>> m(3);
  fill(m.begin(), m.end(), vector<int>(2, 0));
  m[0][0] = 5;
  cout << m[1][0] << endl;
  vector<vector<int>> c(3);
  copy(m.begin(), m.end(), c.begin());
  c[0][0] = 7;
  cout << m[0][0] << endl;
}

void bytes() {
  int a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  memset(a, 0, sizeof(a));
  double b[3] = {1, 2, 3}, c[3];
  memcpy(c, b, sizeof(b));
  memset(b, 0, 3 * sizeof(double));
  cout << a[1][1] << b[1] << c[1] << endl;
}

void rows_in_memory() {
  double a[2][2] = {{1, 2}, {3, 5}};
  TMatrixD m(2, 2, &a[0][0]);
  TMatrixD i = m;
  i.Invert();
  cout << m(1, 0) << " " << i(0, 0) << endl;
  TMatrixD p = m * i;
  TMatrixD t(TMatrixD::kTransposed, m);
  cout << t(0, 1) << endl;
  double *q = &a[0][0];
  cout << q[3] << endl;
  m *= 2;
  m += t;
  cout << m(0, 1) << endl;
}

void histograms_by_value() {
  TH1D a("a", "", 2, 0, 2);
  a.Fill(.5);
  TH1D b = a;
  b.Fill(.5);
  TH1D c(a);
  c.Scale(3);
  TH1D d = a + b;
  TH1D e = 2 * a;
  TH1D *p = &a;
  *p = d;
  TH1D *q = new TH1D(*p);
  q->Fill(.5);
  cout << a.Integral() << b.Integral() << c.Integral() << d.Integral() << e.Integral() << q->Integral() << endl;
  vector<TH1D> v;
  v.push_back(b);
  b.Fill(1);
  cout << v[0].Integral() << endl;
  map<string, TH1D> m;
  m["x"] = b;
  auto m2 = m;
  m2["x"].Fill(1);
  cout << m["x"].Integral() << endl;
}

struct Q {
  double x = 0;
};

Q best;

Q pick(vector<Q> &v) {
  Q r = v[0];
  for (auto &q : v)
    if (q.x > r.x) r = q;
  return r;
}

Q same(Q q) {
  q.x++;
  return q;
}

Q cs(const Q q) { return q; }

vector<double> id(const vector<double> v) { return v; }

const vector<double> &rf(const vector<double> &v) { return v; }

struct H {
  vector<double> v = {1};

  vector<double> get() { return v; }

  vector<double> &ref() { return v; }
};

void returned_values() {
  vector<Q> v(3);
  v[1].x = 2;
  best = pick(v);
  best.x = 7;
  cout << v[1].x << v[0].x << endl;
  Q a;
  Q b = same(a);
  Q c = cs(a);
  c.x = 5;
  cout << a.x << b.x << endl;
  vector<double> u = {1};
  auto w = id(u);
  w[0] = 2;
  auto z = rf(u);
  z[0] = 3;
  cout << u[0] << endl;
  H h;
  auto g = h.get();
  g[0] = 4;
  h.ref()[0] += 1;
  cout << h.v[0] << endl;
  vector<Q> s;
  for (int i = 0; i < 2; i++) {
    a.x = i;
    s.push_back(a);
  }
  for (const Q q : s) a = q;
  a.x = 9;
  cout << s[1].x << s[0].x << endl;
  Q m = max(1, 2) > 1 ? s[0] : s[1];
  m.x = 6;
  cout << s[0].x << endl;
  Q top = *max_element(s.begin(), s.end(), [](const Q &l, const Q &r) { return l.x < r.x; });
  top.x = 8;
  Q bk = s.back();
  bk.x = 3;
  cout << s[1].x << endl;
  s.insert(s.begin(), 2, a);
  s[0].x = 1;
  cout << s[1].x << endl;
  auto mv = std::move(u);
  cout << mv.size() << u.size() << endl;
}

void matrices() {
  TLorentzVector a(1, 2, 3, 9);
  TVector3 v = a.Vect();
  TVector3 u = v.Unit();
  u *= 2;
  TLorentzVector b = a;
  b.Boost(-a.BoostVector());
  printf("%.6f %.6f %.6f\n", b.E(), a.E(), u.Mag());
  TMatrixD m(2, 2);
  m(0, 0) = 2;
  m(1, 1) = 4;
  TMatrixD i = m.Invert();
  i(0, 0) = 7;
  cout << m(0, 0) << endl;
  TMatrixD t = m.T();
  t(1, 1) = 9;
  cout << m(1, 1) << endl;
  TH1D h("h", "", 2, 0, 2);
  TAxis x = *h.GetXaxis();
  x.SetTitle("q");
  cout << h.GetXaxis()->GetTitle() << "|" << endl;
  TVectorD w(2);
  w(0) = 1;
  w[1] = 2;
  TVectorD r = m * w;
  r *= 2;
  cout << r(1) << " " << (w * w) / 2 << endl;
  m(0, 1) += 1.5;
  cout << m(0, 1) << endl;
  a[0] = 5;
  a(1) = 6;
  cout << a.Px() << a.Py() << endl;
}

void objects() {
  references_to_elements();
  constructors();
  methods_outside();
  pairs_and_maps();
  sets();
  reordering();
  filled_with_copies();
  bytes();
  rows_in_memory();
  histograms_by_value();
  returned_values();
  matrices();
}
