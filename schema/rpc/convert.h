// Between Hone's values and the hone.v1 messages. Reading a message validates it, and rejects it as
// bad input.
#pragma once

#include "hone/v1/tuner.pb.h"
#include "hone/v1/worker.pb.h"
#include "schema/job.h"
#include "schema/lease.h"
#include "schema/rpc/held_sources.h"

namespace hone::rpc {

// A message's enum lists its values in the same order as ours, after `skipped` of its own.
template <NamedEnum E>
E read_enum(std::string_view field, int value, int skipped = 0) {
  if (value < skipped || value - skipped >= std::ssize(names_of(E{}))) {
    reject("{} has the unknown value {}", field, value);
  }
  return static_cast<E>(value - skipped);
}

template <class Message, NamedEnum E>
Message enum_message(E value, int skipped = 0) {
  return static_cast<Message>(static_cast<int>(value) + skipped);
}

v1::Workload to_message(const Workload& workload);
Workload read(const v1::Workload& message);

v1::Target to_message(const Target& target);
Target read(const v1::Target& message);
v1::Conditions to_message(const Conditions& conditions);
Conditions read(const v1::Conditions& message);
v1::Outcome to_message(const Outcome& outcome);
Outcome read(const v1::Outcome& message);
v1::Worker to_message(const WorkerInfo& worker);
WorkerInfo read(const v1::Worker& message);
v1::SyncRequest to_message(const SyncRequest& request);
SyncRequest read(const v1::SyncRequest& message);
// Its lease leaves out the texts that the request names as held.
v1::SyncResponse to_message(const SyncReply& reply, const v1::SyncRequest& request = {});
SyncReply read(const v1::SyncResponse& message, const HeldSources& held = {});

v1::TargetChoice to_message(const TargetChoice& choice);
TargetChoice read(const v1::TargetChoice& message);
v1::SubmitJobRequest to_message(const JobRequest& request);
JobRequest read(const v1::SubmitJobRequest& message);
v1::Job to_message(const JobStatus& status);
JobStatus read(const v1::Job& message);
v1::Best to_message(const Answer& answer, bool with_program = false);
Answer read(const v1::Best& message);
v1::ListWorkersResponse::Entry to_message(const WorkerStatus& worker);
WorkerStatus read(const v1::ListWorkersResponse::Entry& message);
v1::Trial to_message(const Trial& trial);
Trial read(const v1::Trial& message);

inline std::optional<double> read_max_error(double value) {
  return value == 0 ? std::nullopt : std::optional(value);
}

// Adds a message for each of `values`.
template <class Values, class Field>
void add_all(const Values& values, Field* field) {
  for (const auto& value : values) *field->Add() = to_message(value);
}

// The values of a repeated field.
template <class Field>
auto read_all(const Field& field) {
  std::vector<decltype(read(field[0]))> values;
  values.reserve(field.size());
  for (const auto& message : field) values.push_back(read(message));
  return values;
}

}  // namespace hone::rpc
