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
}
