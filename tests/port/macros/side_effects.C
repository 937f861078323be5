// Calls with an effect inside an index, a bound or an assignment happen once, and in the order of C++.

void random_index() {
  srand(3);
  float c[6] = {0};
  unsigned u[6] = {0};
  short s[6] = {0};
  for (int i = 0; i < 60; i++) {
    c[rand() % 6]++;
    u[rand() % 6] += 2;
    s[rand() % 6]++;
  }
  for (int i = 0; i < 6; i++) cout << c[i] << " " << u[i] << " " << s[i] << endl;
}

void random_bound() {
  srand(3);
  int n = 0;
  for (int k = 0; k < 20; k++)
    for (int i = 0; i < rand() % 9; i++) n++;
  cout << n << endl;
}

void generator_in_index() {
  float c[6] = {0};
  int k[6] = {0};
  for (int i = 0; i < 60; i++) {
    c[gRandom->Integer(6)] += 0.5;
    k[(int)(6 * gRandom->Rndm())] += 1.5;
  }
  cout << c[2] << " " << k[2] << endl;
}

void right_side_first() {
  double w[5] = {0};
  for (int i = 0; i < 20; i++) w[gRandom->Integer(5)] += gRandom->Rndm();
  cout << w[0] << " " << w[3] << endl;
  int k = 0;
  float f[4] = {0};
  f[k++] += 1;
  f[k++] += 2;
  cout << k << f[1] << endl;
  unsigned u[2] = {0, 0};
  int z = u[0]--;
  cout << z << " " << u[0] << endl;
  double a[3];
  int i = 0;
  a[i++] = a[2] = 4;
  cout << i << a[0] << endl;
  int p, q;
  double r;
  p = r = q = 2.5;
  cout << p << r << q << endl;
  r = p = 3.7;
  cout << r << endl;
}

int total = 0;

int visit(int n) {
  if (n == 0) {
    total++;
    return 1;
  }
  total += visit(n - 1);
  return 2;
}

double acc = 0;

double step() {
  acc *= 2;
  return 1;
}

void global_changed_by_the_call() {
  visit(3);
  cout << total << endl;
  acc = 1;
  acc += step();
  cout << acc << endl;
}

int N = 3;

void grow() {
  if (N < 6) N++;
}

vector<int> G = {1};

void more() {
  if (G.size() < 4) G.push_back(1);
}

struct S {
  vector<int> v;
  int n = 2;

  void up() {
    if (n < 5) n++;
  }
};

void bounds_that_move() {
  int c = 0;
  for (int i = 0; i < N; i++) {
    grow();
    c++;
  }
  for (size_t i = 0; i < G.size(); i++) {
    more();
    c++;
  }
  S s;
  for (int i = 0; i < s.n; i++) {
    s.up();
    c++;
  }
  cout << c << endl;
  vector<int> v = {1, 2, 3, 4, 5, 6};
  for (size_t i = 0; i < v.size(); i++)
    if (v[i] % 2 == 0) {
      v.erase(v.begin() + i);
      i--;
    }
  cout << v.size() << endl;
  vector<int> e = {2, 4, 5};
  for (unsigned i = 0; i < e.size(); ++i)
    if (e[i] % 2 == 0) {
      e.erase(e.begin() + i);
      --i;
    }
  cout << e.size() << endl;
  for (auto it = v.begin(); it != v.end();)
    if (*it == 3)
      it = v.erase(it);
    else
      ++it;
  cout << v.size() << endl;
  for (int i = v.size() - 1; i >= 0; --i) cout << v[i];
  for (size_t i = v.size(); i-- > 0;) cout << v[i];
  cout << endl;
  int n[2] = {2, 0};
  for (int i = 0; i < n[0]; i++)
    if (n[0] < 5) n[0]++;
  cout << n[0] << endl;
  TGraph g;
  g.SetPoint(0, 0, 0);
  int m = 0;
  for (int i = 0; i < g.GetN(); i++) {
    if (i < 3) g.SetPoint(i + 1, 0, 0);
    m++;
  }
  cout << m << endl;
  TGraph *pg = &g;
  TGraph *alias = pg;
  m = 0;
  for (int i = 0; i < pg->GetN(); i++) {
    alias->RemovePoint(0);
    m++;
  }
  cout << m << endl;
  vector<int> *pv = new vector<int>(4);
  vector<int> *pw = pv;
  m = 0;
  for (size_t i = 0; i < pv->size(); i++) {
    pw->pop_back();
    m++;
  }
  cout << m << endl;
  string t = "ab";
  m = 0;
  for (size_t i = 0; i < t.size(); i++) {
    if (t.size() < 5) t += "x";
    m++;
  }
  cout << m << endl;
}

double gauss() {
  static bool have = false;
  static double y;
  static TRandom3 r(5);
  if (have) {
    have = false;
    return y;
  }
  y = r.Rndm();
  have = true;
  return r.Rndm();
}

int once(int k) {
  static int first = k;
  static vector<int> seen;
  seen.push_back(k);
  return first + seen.size();
}

int sw(int k) {
  switch (k) {
    case 0:
      k++;
    case 1: {
      static int n = 0;
      n++;
      return n;
    }
  }
  return 0;
}

void statics() {
  for (int i = 0; i < 3; i++) cout << gauss() << " " << once(i + 4) << " " << sw(i % 2) << endl;
}

double depth(int n) { return n ? 1 + depth(n - 1) : 0; }

void deep_recursion() { cout << depth(5000) << endl; }

void side_effects() {
  random_index();
  random_bound();
  generator_in_index();
  right_side_first();
  global_changed_by_the_call();
  bounds_that_move();
  statics();
  deep_recursion();
}
