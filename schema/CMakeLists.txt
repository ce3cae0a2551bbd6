hone_layer(hone_schema
  config.cc program.cc target.cc tensor.cc
  workload.cc workload_parse.cc workload_print.cc workload_rules.cc
  store/migrate.cc store/server_lock.cc store/sqlite.cc
  store/store.cc store/store_jobs.cc store/store_trials.cc)
target_link_libraries(hone_schema PUBLIC hone_base PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json)
file(GLOB migrations CONFIGURE_DEPENDS store/migrations/*.sql)
hone_embed(hone_schema embedded_migrations ${migrations})
