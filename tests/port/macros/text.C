#include <fstream>
#include <iomanip>
#include <sstream>

/* A comment with """ and a backslash \n stays a comment.
 * import os */
void text() {
   char name[32], few[4];
   sprintf(name, "h_%02d", 7); strcat(name, "_x");
   snprintf(few, sizeof(few), "%d", 123456);
   TString title = "run ";
   title += 12; title.Append(" of "); title.ReplaceAll("run", "Run");
   std::string s = std::string("a\t\"b\" {c} \\ 'd' // e") + "\x41\101 µ" + std::to_string(3);
   cout << name << " " << few << " " << title + Form("%.1f", 2.25) << title.Length() << " " << s << s.substr(3, 1) << endl;
   if (title.Contains("12") && s.find("zz") == std::string::npos && !strcmp(name, "h_07_x")) Printf("%s", "Double_t new T*[");
   cout << std::setw(8) << 3.14159265 << "|" << std::left << std::setw(5) << 42 << "|" << std::setprecision(3) << 1234.5678
        << " " << std::fixed << 2.0 << " " << std::scientific << 0.000123 << std::defaultfloat << " " << 1e-5 << endl;
   cout.precision(10);

   std::ofstream out("text_table.txt");
   for (int i = 1; i <= 3; i++) out << "row" << i << " " << i << " " << 1. / i << "\n";
   out.close();
   std::ifstream in("text_table.txt");
   std::string line, label;
   std::getline(in, line);
   int n; double x[3], sum = 0; int rows = 0;
   while (in >> label >> n >> x[rows]) sum += n * x[rows++];
   std::istringstream words(line);
   words >> label >> n;
   std::ostringstream joined;
   joined << label << ":" << n;
   cout << sum << " " << rows << " " << joined.str() << endl;
}
