// Strings, and text read from files.
#include <fstream>
#include <iomanip>
#include <sstream>

void positions() {
  string s = "abc_def";
  cout << (s.find("x") < 5) << (s.find("x") > 0) << (s.find("d") != string::npos) << (s.find("x") == -1) << endl;
  int p = s.find("x");
  cout << p << " " << s.substr(s.find("_") + 1) << " " << s.substr(0, s.find("x")) << " " << s.substr(s.find("x") + 1)
       << " " << s.substr(2, string::npos) << endl;
  auto q = s.find("x");
  cout << (q == string::npos) << (q < s.size()) << endl;
}

void tstring_numbers() {
  TString s = "run_12.root";
  cout << s.First("._") << " " << s.First('.') << " " << s.Last('o') << " " << s.Index("12") << endl;
  TString t = "1 000";
  cout << t.Atoi() << " " << TString("1,5").Atof() << " " << TString(" 2.5e1x").Atof() << endl;
  cout << t << endl;
}

void c_numbers() {
  cout << atof("nan") << " " << atof("inf") << " " << 1 << " " << atof("1.5d3") << " " << atoi(" -12.7") << " " << " "
       << atol("5000000000") / 2 << endl;
}

void appending() {
  char name[50];
  sprintf(name, "h%d", 3);
  strcat(name, "_x");
  cout << name << strlen(name) << endl;
  const char *l[] = {"a", "b"};
  TString t = l[1];
  t += 2;
  t += "_";
  t += 0.5;
  t += 1.1f;
  t += 'c';
  cout << t << endl;
  string s = "a";
  s += 66;
  s += to_string(1.5) + to_string(true);
  s.push_back(67);
  cout << s << endl;
  char d = '7';
  cout << d - '0' << (d >= '0' && d <= '9') << endl;
}

void tokens() {
  TString s = "a,b,,c";
  TObjArray *a = s.Tokenize(",");
  cout << a->GetEntries() << ((TObjString *)a->At(2))->GetString() << endl;
  TString h = s(0, 3);
  cout << h << s.CompareTo("a") << endl;
}

void editing() {
  string s = "pt_eta_phi";
  size_t p = s.find('_', 3);
  cout << p << s.compare("pt_eta_phi") << s.at(1) << s.back() << s.find_last_of("_") << endl;
  s.erase(0, 3);
  cout << s << endl;
  s.replace(0, 1, "E");
  cout << s << endl;
  cout << stof("1.1") << (strncmp("abc", "abd", 2) == 0) << (strstr("abc", "bc") != 0) << endl;
}

void stream_used_again() {
  stringstream ss;
  int a = 0, b = 0;
  ss.str("1");
  ss >> a;
  ss.str("2");
  ss >> b;
  cout << a << b << endl;
  ss.clear();
  ss.str("3 4");
  ss >> a >> b;
  cout << a << b << endl;
  ostringstream o;
  o << fixed << setprecision(2) << 1.0;
  o.str("");
  o << 2.0;
  cout << o.str() << endl;
  stringstream t;
  t << "7";
  t >> a;
  t << "8";
  t >> b;
  cout << a << b << endl;
}

void closed_by_its_block() {
  {
    ofstream o("o.txt");
    o << 1 << "\n" << 2;
  }
  ifstream in("o.txt");
  int x, s = 0;
  while (in >> x) s += x;
  cout << s << endl;
}

void loop_until_eof() {
  ofstream o("e.txt");
  o << "# x y\n1 2.5\n3 4.5\n\n";
  o.close();
  ifstream in;
  in.open("e.txt");
  string h;
  getline(in, h);
  float x, y;
  int n = 0;
  double s = 0;
  while (!in.eof()) {
    in >> x >> y;
    s += y;
    n++;
  }
  cout << n << " " << s << endl;
  in.close();
  in.open("e.txt");
  char line[200];
  in.getline(line, 200);
  cout << line << endl;
  while (1) {
    in >> x >> y;
    if (!in.good()) break;
    n++;
  }
  cout << n << endl;
}

void separators() {
  ofstream o("c.txt");
  o << "1,2.5\n3,4.5\n";
  o.close();
  ifstream in("c.txt");
  int a;
  double b;
  char c;
  while (in >> a >> c >> b) cout << a << c << b << endl;
  in.clear();
  in.seekg(0);
  in.ignore(1000, '\n');
  cout << (char)in.peek() << endl;
}

void scanning() {
  FILE *f = fopen("f.txt", "w");
  fprintf(f, "a 1 2.1\nb 3 4.1\n");
  fclose(f);
  f = fopen("f.txt", "r");
  char n[20];
  int i;
  float x;
  while (fscanf(f, "%s %d %f", n, &i, &x) == 3) printf("%s %d %.9f\n", n, i, x);
  fclose(f);
  FILE *g = fopen("none.txt", "r");
  if (!g) puts("none");
  double d;
  char line[80];
  f = fopen("f.txt", "r");
  while (fgets(line, 80, f)) {
    int k = sscanf(line, "%*s %d %lf", &i, &d);
    cout << k << " " << d << endl;
  }
}

void open_modes() {
  ofstream o("ap.txt");
  o << 1 << endl;
  o.close();
  ofstream p("ap.txt", ios::out | ios::app);
  p << 2 << endl;
  p.close();
  fstream in("ap.txt", ios::in);
  int a, b;
  in >> a >> b;
  cout << a << b << endl;
}

void ends_of_files() {
  {
    ofstream o("t.txt");
    o << "1 2\n3 x\n5 6";
  }
  ifstream in("t.txt");
  int a, b;
  while (in >> a >> b) cout << a << b;
  cout << "|" << a << b << in.eof() << in.fail() << endl;
  in.clear();
  string w;
  in >> w;
  cout << w;
  while (in.good()) {
    in >> a;
    cout << a;
  }
  cout << endl;
  ifstream j("t.txt");
  string l;
  int n = 0;
  while (!j.eof()) {
    getline(j, l);
    n++;
  }
  cout << n << l << endl;
  {
    ofstream o("u.txt");
    o << "1;a;2.5\n\n2;;1e3\n";
  }
  ifstream k("u.txt");
  while (getline(k, l)) {
    if (l.empty() || l[0] == '#') continue;
    istringstream s(l);
    string f;
    vector<string> v;
    while (getline(s, f, ';')) v.push_back(f);
    cout << v.size() << stod(v[2]) << " ";
  }
  cout << endl;
  ifstream m("u.txt");
  n = 0;
  while (!m.eof()) {
    getline(m, l);
    n++;
  }
  cout << n << "[" << l << "]" << endl;
  ifstream z("nofile");
  cout << !z << z.is_open() << z.good() << endl;
  FILE *f = fopen("t.txt", "r");
  n = 0;
  while (!feof(f) && n < 9) {
    if (fscanf(f, "%d", &a) != 1) fscanf(f, "%*s");
    n++;
  }
  cout << n << endl;
  double x;
  char s[9];
  cout << sscanf("ab,1.5", "%[^,],%lf", s, &x) << s << x << sscanf("", "%d", &a)
       << sscanf("run0012_3", "run%4d_%d", &a, &b) << a << b << endl;
}

void flags() {
  cout.setf(ios::fixed);
  cout.precision(2);
  cout << 1. << endl;
  cout.unsetf(ios::fixed);
  cout << 1. << endl;
  cout << setiosflags(ios::fixed | ios::showpoint) << 2. << endl;
  cout.setf(ios::scientific, ios::floatfield);
  cout << 3. << endl;
}

void parsing() {
  positions();
  tstring_numbers();
  c_numbers();
  appending();
  tokens();
  editing();
  stream_used_again();
  closed_by_its_block();
  loop_until_eof();
  separators();
  scanning();
  open_modes();
  ends_of_files();
  flags();
}
