void moments(const double *x, int n, double &mean, double *variance) {
   mean = 0; *variance = 0;
   for (int i = 0; i < n; i++) mean += x[i] / n;
   for (const double *p = x; p != x + n; ++p) *variance += (*p - mean) * (*p - mean) / (n - 1);
}
void exchange(int &a, int &b) { int kept = a; a = b; b = kept; }
double twice(double x) { return 2 * x; }
double evaluate(double (*f)(double), double x) { return f(x); }

void pointers() {
   double x[] = {1, 2, 4, 8, 16.5};
   const int n = sizeof(x) / sizeof(x[0]);
   double mean, variance;
   moments(x, n, mean, &variance);
   cout << mean << " " << variance << endl;
   moments(&x[2], 3, x[0], x + 1);
   cout << x[0] << " " << x[1] << endl;
   int a = 1, b = 2, pair[2] = {3, 4};
   exchange(a, b); exchange(pair[0], pair[1]); std::swap(a, pair[0]);
   int &alias = b; alias += 10;
   int *p = &a; *p *= 2;
   cout << a << " " << b << " " << pair[0] << pair[1] << " " << evaluate(twice, 3) / 4 << endl;
   double grid[2][3] = {{1, 2}, {4, 5, 6}}, flat[2][2] = {1, 2, 3, 4};
   double **rows = new double *[2];
   for (int i = 0; i < 2; i++) { rows[i] = new double[3]; for (int j = 0; j < 3; j++) rows[i][j] = grid[i][j] / 2; }
   cout << rows[0][2] << " " << rows[1][1] << " " << flat[1][0] << endl;
   delete[] rows[0];
   for (auto &value : x) value *= 2;
   std::sort(x, x + n);
   int order[n];
   TMath::Sort(n, x, order);
   double *nothing = 0;
   if (!nothing && p != NULL) cout << x[0] << " " << order[0] << " " << TMath::Mean(n, x) << " " << *std::max_element(x, x + 3) << endl;
}
