Double_t background(Double_t *x, Double_t *par) { return par[0] + par[1] * x[0]; }
Double_t peak(Double_t *x, Double_t *par) { return par[0] * TMath::Gaus(x[0], par[1], par[2]); }
Double_t model(Double_t *x, Double_t *par) { return background(x, par) + peak(x, &par[2]); }

const int points = 5;
double xs[points] = {1, 2, 3, 4, 5}, ys[points] = {2.1, 3.9, 6.2, 7.8, 10.3}, es[points] = {.2, .2, .3, .3, .4};

void chi2(Int_t &npar, Double_t *gin, Double_t &f, Double_t *par, Int_t iflag) {
   f = 0;
   for (int i = 0; i < points; i++) f += pow((ys[i] - par[0] - par[1] * xs[i]) / es[i], 2);
}

void fits() {
   TRandom3 random(11);
   TF1 *f = new TF1("f", model, 0, 10, 5);
   f->SetParameters(50, -2, 80, 5, 0.7);
   auto h = new TH1D("h", "", 40, 0, 10);
   for (int bin = 1; bin <= 40; bin++) h->SetBinContent(bin, random.Poisson(f->Eval(h->GetBinCenter(bin))));
   TFitResultPtr result = h->Fit(f, "QLS0");
   int status = result;
   printf("%d %.2f +- %.2f, width %.2f, ndf %d\n", status, result->Parameter(3), f->GetParError(3), f->GetParameter(4), f->GetNDF());

   TGraphErrors graph(points, xs, ys, nullptr, es);
   double unit = 2;
   TF1 line("line", [=](double *x, double *p) { return p[0] + unit * p[1] * x[0]; }, 0, 6, 2);
   graph.Fit(&line, "Q");
   double x, y;
   graph.GetPoint(2, x, y);
   printf("%.3f %.3f %g %g %g\n", line.GetParameter(1), line.GetChisquare(), x, y, graph.GetY()[1]);

   TMinuit minuit(2);
   minuit.SetPrintLevel(-1);
   minuit.SetFCN(chi2);
   Int_t flag = 0;
   Double_t arguments[2] = {500, 0.01}, value, error;
   minuit.mnparm(0, "a", 0, 0.1, 0, 0, flag);
   minuit.mnparm(1, "b", 1, 0.1, 0, 0, flag);
   minuit.mnexcm("MIGRAD", arguments, 2, flag);
   minuit.GetParameter(1, value, error);
   printf("%d %.3f +- %.3f\n", flag, value, error);
}
