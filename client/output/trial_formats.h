// Trials for people and for other programs. The formats are public interfaces; see docs/cli.md. No
// writer keeps the trials in memory, since a database can hold millions.
#pragma once

#include <functional>

#include "client/output/output.h"

namespace hone {

using TrialVisitor = std::function<void(const Trial&)>;
// A source shows each trial to the visitor. A writer calls it once.
using TrialSource = std::function<void(const TrialVisitor&)>;
using TextSink = std::function<void(std::string_view)>;

Json to_json(const Trial& trial);

void write_json(const TrialSource& trials, const TextSink& out);

// Writes the search's trials in the Open Autotuning Results format.
void write_t4(const TrialSource& trials, const TextSink& out);

// Writes the keys of to_json(), with a column for each knob. No cell starts a formula.
void write_csv(const TrialSource& trials, const TextSink& out);

// Writes a table for each problem, in order of first appearance, and returns their number.
size_t write_tables(const TrialSource& trials, const TextSink& out);

}  // namespace hone
