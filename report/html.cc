#include "report/html.h"

#include "base/embedded.h"
#include "report/pages.h"

namespace hone {

const EmbeddedFiles& embedded_style();

std::string Html::escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += fmt::format("&#{};", int{letter});
    }
  }
  return safe;
}

std::string Html::document(std::string_view title, const Html& body, bool live) {
  Html style;
  style.text_ = embedded_style().begin()->second;
  return Html(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{}">{}
<title>{} - Hone</title><link rel="icon" href="data:,">
<style>{}</style></head>
<body>{}</body></html>
)",
              kContentPolicy, live ? Html(R"(<meta http-equiv="refresh" content="5">)") : Html(),
              title, style, body)
      .text_;
}

std::string percent_encoded(std::string_view text) {
  std::string coded;
  for (const unsigned char letter : text) {
    const bool is_plain = letter < 128 && (std::isalnum(letter) != 0 || letter == '-');
    coded += is_plain ? fmt::format("{:c}", letter) : fmt::format("%{:02X}", letter);
  }
  return coded;
}

Html HtmlTable::html(std::string_view if_empty) const {
  if (rows_.empty()) return Html(R"(<p class="quiet">{}</p>)", if_empty);
  const auto kind = [&](size_t column) {
    return headings_[column].starts_with('>') ? "number" : "";
  };
  Html lines("<tr>");
  for (size_t column = 0; column < headings_.size(); ++column) {
    const std::string_view heading = headings_[column];
    lines += Html(R"(<th class="{}">{}</th>)", kind(column),
                  heading.substr(heading.starts_with('>') ? 1 : 0));
  }
  for (const std::vector<Html>& row : rows_) {
    lines += Html("</tr>\n<tr>");
    for (size_t column = 0; column < row.size(); ++column)
      lines += Html(R"(<td class="{}">{}</td>)", kind(column), row[column]);
  }
  return Html(R"(<div class="scrolls"><table>{}</tr></table></div>)", lines);
}

}  // namespace hone
