#include <algorithm>
#include <map>
#include <numeric>
#include <vector>
using namespace std;

struct Jet { double pt; int flavour = 5; };

class Average {
public:
   Average(double start = 0) : sum(start), n(0) {}
   void add(double x) { sum += x; ++n; }
   double value() const { return sum / n; }
   double operator()(double scale) { return scale * this->value(); }
private:
   double sum;
   int n;
};

double median(vector<double> v) { sort(v.begin(), v.end()); return v[v.size() / 2]; }
void grow(vector<double> &v) { v.push_back(v.size()); }

void containers() {
   vector<double> v = {5, 1, 3.5}, w(2, 1), empty;
   vector<double> other = v;
   other[0] = 0; grow(v); v.at(1) += 1;
   cout << median(v) << " " << v[0] << " " << v.back() / 2 << " " << w[1] / 2 << " " << (int)(empty.size() - 1) << endl;
   cout << accumulate(v.begin(), v.end(), 0) << " " << accumulate(v.begin(), v.end(), 0.) << " "
        << min_element(v.begin(), v.end()) - v.begin() << endl;
   for (size_t i = 0; i < w.size(); i++) if (w.size() < 5) w.push_back(i);
   w.erase(w.begin());
   for (vector<double>::iterator it = w.begin(); it != w.end(); ++it) cout << *it << " ";
   vector<vector<int>> table(2, vector<int>(2));
   table[0][1] = 3.7;
   cout << table[0][1] << table[1][1] << endl;

   vector<Jet> jets;
   Jet jet;
   for (int i = 0; i < 3; i++) { jet.pt = 10 * (i + 1); jets.push_back(jet); }
   jets.push_back({25, 4});
   sort(jets.begin(), jets.end(), [](const Jet &a, const Jet &b) { return a.pt > b.pt; });
   for (auto each : jets) each.pt = 0;
   Average average;
   for (const auto &each : jets) { average.add(each.pt); cout << each.pt << "/" << each.flavour << " "; }
   cout << average(2) << endl;

   map<string, int> counts;
   for (auto name : {"mu", "e", "mu"}) counts[name]++;
   for (auto &entry : counts) cout << entry.first << "=" << entry.second << " ";
   for (const auto &[name, count] : counts) cout << name << count;
   cout << (counts.find("tau") == counts.end()) << counts.size() << endl;

   int offset = 1, total = 0;
   auto shifted = [=](int x) { return x + offset; };
   auto add = [&](int x) { total += x; };
   offset = 100;
   add(shifted(4) / 2); add(offset);
   cout << total << endl;
}
