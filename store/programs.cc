#include "store/programs.h"

namespace hone {
namespace {

std::string checked_text(const sql::Connection& db, const char* query, const std::string& id) {
  sql::Rows row = db.query(query, {id});
  std::string text = row.next() ? row.text() : "";
  if (digest(text) != id)
    fail("the kernel {} is damaged: its code has changed since it was stored", printable(id));
  return text;
}

}  // namespace

void insert_source(sql::Connection& db, const std::string& id, std::string_view text) {
  if (!db.query("SELECT 1 FROM sources WHERE id = ?", {id}).next())
    db.execute("INSERT INTO sources (id, text) VALUES (?, ?)", {id, std::string(text)});
}

std::string read_source(const sql::Connection& db, const std::string& id) {
  return checked_text(db, "SELECT text FROM sources WHERE id = ?", id);
}

std::string insert_program(sql::Connection& db, const Program& program) {
  for_each_text(program, [&](const std::string& source, std::string_view text) {
    insert_source(db, source, text);
  });
  const std::string outline = outline_of(program);
  std::string id = digest(outline);
  db.execute("INSERT INTO programs (id, json) VALUES (?, ?) ON CONFLICT DO NOTHING", {id, outline});
  return id;
}

Program read_program(const sql::Connection& db, const std::string& id) {
  return parse_outline(checked_text(db, "SELECT json FROM programs WHERE id = ?", id),
                       [&](const std::string& source) { return read_source(db, source); });
}

}  // namespace hone
