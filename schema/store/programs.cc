#include "schema/store/programs.h"

namespace hone {

std::string insert_program(sql::Connection& db, const Program& program) {
  for (const auto& [file, text] : program.code.files) {
    const std::string source = digest(text);
    if (!db.query("SELECT 1 FROM sources WHERE id = ?", {source}).next())
      db.execute("INSERT INTO sources (id, text) VALUES (?, ?)", {source, text});
  }
  const std::string outline = outline_of(program);
  std::string id = digest(outline);
  db.execute("INSERT INTO programs (id, json) VALUES (?, ?) ON CONFLICT DO NOTHING", {id, outline});
  return id;
}

Program read_program(const sql::Connection& db, const std::string& id) {
  const auto text_of = [&](const char* query, const std::string& key) {
    sql::Rows row = db.query(query, {key});
    std::string text = row.next() ? row.text() : "";
    if (digest(text) != key)
      fail("the kernel {} is damaged: its code has changed since it was stored", printable(id));
    return text;
  };
  return parse_outline(text_of("SELECT json FROM programs WHERE id = ?", id),
                       [&](const std::string& source) {
                         return text_of("SELECT text FROM sources WHERE id = ?", source);
                       });
}

}  // namespace hone
