// Trees, cuts, and pointers that may be null.

struct Event {
  int n = 0;
  float pt[4] = {0};
  vector<double> v;
  double m[2][2];
  TLorentzVector p;
  string tag;

  void clear() { *this = Event(); }
};

void struct_that_is_reset() {
  Event e;
  TTree *t = new TTree("t", "");
  t->Branch("n", &e.n, "n/I");
  t->Branch("pt", e.pt, "pt[4]/F");
  t->Branch("v", &e.v);
  for (int i = 0; i < 6; i++) {
    if (i % 2)
      e = Event();
    else
      e.clear();
    e.n = i;
    e.pt[1] = i;
    e.v.push_back(i);
    t->Fill();
  }
  t->Draw("n+pt[1]+Sum$(v)>>h(10,0,100)", "", "goff");
  cout << ((TH1 *)gDirectory->Get("h"))->GetMean() << endl;
}

struct Ev {
  Float_t x, y;
  Int_t n;
};

void list_of_leaves() {
  Ev e;
  TTree *t = new TTree("t", "");
  t->Branch("ev", &e, "x/F:y/F:n/I");
  for (int i = 0; i < 5; i++) {
    e.x = i;
    e.y = .1 * i;
    e.n = 2 * i;
    t->Fill();
  }
  Ev r;
  t->SetBranchAddress("ev", &r);
  t->GetEntry(3);
  cout << r.x << " " << r.y << " " << r.n << endl;
}

void cuts() {
  TNtuple *t = new TNtuple("t", "", "x:y");
  for (int i = 0; i < 5; i++) t->Fill(i, i * .1);
  TCut c[2] = {"x>1", "x<4"};
  c[1] = "x<3";
  TCut all;
  for (auto &k : c) all += k;
  TCut w("y");
  TString s = all.GetTitle();
  s += "&&y>0";
  cout << t->GetEntries(all) << t->GetEntries(s) << t->Draw("x>>h", w * (c[0] || c[1]), "goff") << " "
       << ((TH1 *)gDirectory->Get("h"))->Integral() << t->GetEntries(!all && Form("x>%d", 0)) << endl;
  vector<TCut> v;
  v.push_back("x>2");
  cout << t->GetEntries(v[0] && c[0]) << endl;
}

void joined_cuts() {
  TNtuple *t = new TNtuple("t", "", "x:y");
  for (int i = 0; i < 5; i++) t->Fill(i, i * .1);
  TCut a = "x>1", b = "y<0.35";
  TCut c = a && b;
  TCut d = a || b;
  TCut e = !a;
  cout << t->Draw("x", c, "goff") << t->Draw("x", d, "goff") << t->Draw("x", e, "goff") << t->Draw("x", a && b, "goff")
       << t->Draw("x", !a, "goff") << endl;
  c += "x<3";
  cout << t->Draw("x", c, "goff") << endl;
}

void tree_reader() {
  {
    TFile f("rd.root", "recreate");
    TTree t("t", "");
    int n;
    float pt[9];
    double w;
    t.Branch("n", &n, "n/I");
    t.Branch("pt", pt, "pt[n]/F");
    t.Branch("w", &w);
    for (int i = 0; i < 7; i++) {
      n = i;
      w = i;
      for (int j = 0; j < n; j++) pt[j] = j * .3;
      t.Fill();
    }
    t.Write();
  }
  TFile *f = TFile::Open("rd.root");
  TTreeReader r("t", f);
  TTreeReaderValue<Int_t> n(r, "n");
  TTreeReaderValue<double> w = {r, "w"};
  TTreeReaderArray<Float_t> pt(r, "pt");
  float s = 0;
  while (r.Next()) {
    if (*n / 2 < 1) continue;
    for (size_t i = 0; i < pt.GetSize(); i++) s += pt[i] * *w;
    for (auto x : pt) s += x;
  }
  printf("%.9g %lld\n", s, r.GetEntries());
}

void mk(int n) {
  TFile f("scope.root", "recreate");
  TH1D h("h", "", 1, 0, 1);
  for (int i = 0; i < n; i++) h.Fill(.5);
  h.Write();
}

double rd() {
  TFile f("scope.root");
  return ((TH1D *)f.Get("h"))->GetEntries();
}

void file_closed_by_its_block() {
  mk(3);
  cout << rd() << endl;
  mk(5);
  cout << rd() << endl;
}

void keys() {
  TFile f("k.root", "recreate");
  TH1D a("a", "", 1, 0, 1), b("b", "", 2, 0, 1);
  f.Write();
  TIter next(f.GetListOfKeys());
  TKey *k;
  while ((k = (TKey *)next())) cout << k->GetName() << endl;
}

void null_pointers() {
  TFile f("nc.root", "recreate");
  TTree *t = new TTree("t", "");
  TGraph *g = new TGraph();
  g->SetName("g");
  auto h = new TH1D("h", "", 1, 0, 1);
  if (f.Get("t")) puts("t");
  if (f.Get("h")) puts("h");
  if (!f.Get("zz")) puts("nozz");
  auto o = gDirectory->Get("t");
  if (o && g) puts("o");
  if (f.Get("zz") == 0) puts("zero");
  if (h->GetFunction("x") == 0) puts("nof");
  if (gROOT->FindObject("zz") != 0) puts("BAD");
  if (gSystem->Getenv("NOPE_X") == 0) puts("noenv");
}

void status_of_a_fit() {
  TH1D *h = new TH1D("h", "", 10, -3, 3);
  for (int i = 1; i <= 10; i++) h->SetBinContent(i, i * (11 - i));
  auto r = h->Fit("pol0", "SQ0");
  if (r == 0) puts("a");
  if (r) puts("BAD");
  if (!r) puts("b");
  if (h->Fit("pol0", "Q0")) puts("BAD2");
  if (r->IsValid() && int(r) == 0) puts("c");
  if (r.Get()) puts("d");
  TFitResultPtr q;
  q = r;
  TFitResult *p = r.Get();
  printf("%.2f %.2f\n", q->Parameter(0), p->Error(0));
  TMatrixDSym c = r->GetCovarianceMatrix();
  printf("%.2f\n", c(0, 0));
  cout << (r > 0) << r << endl;
}

class Ana {
 public:
  TTree *fChain;
  Int_t fCurrent;
  static constexpr Int_t kMax = 10;
  Int_t n;
  Float_t pt[kMax];  //[n]
  vector<float> *eta;
  TBranch *b_n;
  TBranch *b_pt;
  Ana(TTree *tree = 0);
  virtual ~Ana();
  virtual Int_t GetEntry(Long64_t entry);
  virtual Long64_t LoadTree(Long64_t entry);
  virtual void Init(TTree *tree);
  virtual void Loop();
  virtual Bool_t Notify();
};

Ana::Ana(TTree *tree) : fChain(0) {
  if (tree == 0) {
    TFile *f = (TFile *)gROOT->GetListOfFiles()->FindObject("mc.root");
    if (!f || !f->IsOpen()) {
      f = new TFile("mc.root");
    }
    f->GetObject("t", tree);
  }
  Init(tree);
}

Ana::~Ana() {
  if (!fChain) return;
  delete fChain->GetCurrentFile();
}

Int_t Ana::GetEntry(Long64_t entry) {
  if (!fChain) return 0;
  return fChain->GetEntry(entry);
}

Long64_t Ana::LoadTree(Long64_t entry) {
  if (!fChain) return -5;
  Long64_t centry = fChain->LoadTree(entry);
  if (centry < 0) return centry;
  if (fChain->GetTreeNumber() != fCurrent) {
    fCurrent = fChain->GetTreeNumber();
    Notify();
  }
  return centry;
}

void Ana::Init(TTree *tree) {
  eta = 0;
  if (!tree) return;
  fChain = tree;
  fCurrent = -1;
  fChain->SetMakeClass(1);
  fChain->SetBranchAddress("n", &n, &b_n);
  fChain->SetBranchAddress("pt", pt, &b_pt);
  Notify();
}

Bool_t Ana::Notify() { return kTRUE; }

void Ana::Loop() {
  if (fChain == 0) return;
  Long64_t nentries = fChain->GetEntriesFast();
  Long64_t nbytes = 0, nb = 0;
  double s = 0;
  for (Long64_t jentry = 0; jentry < nentries; jentry++) {
    Long64_t ientry = LoadTree(jentry);
    if (ientry < 0) break;
    nb = fChain->GetEntry(jentry);
    nbytes += nb;
    for (int i = 0; i < n; i++) s += pt[i];
  }
  cout << s << endl;
}

void class_from_make_class() {
  {
    TFile f("mc.root", "recreate");
    TTree t("t", "");
    int n;
    float pt[10];
    t.Branch("n", &n, "n/I");
    t.Branch("pt", pt, "pt[n]/F");
    for (int i = 0; i < 9; i++) {
      n = i;
      for (int j = 0; j < n; j++) pt[j] = j * .3;
      t.Fill();
    }
    t.Write();
  }
  Ana a;
  a.Loop();
}

void branches() {
  struct_that_is_reset();
  list_of_leaves();
  cuts();
  joined_cuts();
  tree_reader();
  file_closed_by_its_block();
  keys();
  null_pointers();
  status_of_a_fit();
  class_from_make_class();
}
