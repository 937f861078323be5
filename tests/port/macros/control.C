int calls = 0;
enum Colour { red, green = 5, blue };

int counter() { static int n = 10; calls++; return n++; }
int first(int n) { static int kept = 2 * n; return kept; }
int later(int n, int step = 2);

const char *kind(int n) {
   switch (n % 5) {
   case 0: return "zero";
   default: return "many";
   case 1:
   case 2: return "few";
   }
}

void control() {
   int i;
   for (i = 0; i < 10; i++) { if (i * i > 200) break; }
   cout << i << endl;
   for (int i = 0, j = 10; i < j; i += 2, j--) { if (i == 2) continue; cout << i << ":" << j << " "; }
   int n = 5;
   for (int k = 0; k < n; k++) { if (k == 1) n = 3; cout << k; }
   for (int k = 0; k < 6; k++) { if (k == 2) k++; cout << k; }
   for (int k = 10; k >= 0; k -= 5) cout << " " << k;
   for (int k = 0; k < 2.5; k++) cout << " " << k;
   cout << endl;
   int lambda = 3, total = 0;
   do { lambda--; if (lambda == 1) continue; total += lambda; } while (lambda > 0);
   { int total = 99; total++; }
   while (n--) total += 10;
   cout << total << " " << n << endl;
   for (int k = 0; k < 5; k++) {
      switch (k) {
      case 0: cout << "a";
      case 1: cout << "b"; break;
      case 2: { if (total > 0) break; cout << "never"; }
      default: cout << "c";
      }
      switch (k) { case 3: continue; case 4: cout << "!"; }
      cout << kind(k) << " ";
   }
   counter(); counter();
   int last = counter(), a, b, c[4] = {0}, used = 0;
   a = b = 7;
   c[used++] = 4; c[used++] = 5; c[++used] += 2;
   if ((a = later(b)) > 8) cout << last << calls << a << c[0] << c[1] << c[2] << c[3] << blue << endl;
   int before = c[0]++;
   for (;;) if (++before > 6) break;
   cout << before << c[0] << first(1) << first(5) << endl;
   srand(42);
   if (a < b || a > (b + 1)) cout << (a) - 1 << " " << (a) * (b) << " " << rand() % 1000;
   memset(c, 0, sizeof(c));
   cout << " " << rand() / (RAND_MAX + 1.0) << c[0] << endl;
}

int later(int n, int step) { return n + step; }
