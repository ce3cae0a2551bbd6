// hone: the command line.
#include "base/command_line.h"
#include "client/commands/commands.h"
#include "client/commands/completion.h"
#include "kernels/space/family.h"
#include "schema/job_name.h"

namespace hone {
namespace {

using CommandFunction = int (*)(const Options&);

template <NamedEnum E, class Holder>
void add_word_option(CLI::App& command, const std::string& flag, Holder& value,
                     const std::string& help) {
  const auto names = names_of(E{});
  command
      .add_option_function<std::string>(
          flag, [&value, flag](const std::string& word) { value = parse_enum<E>(flag, word); },
          help)
      ->type_name(join({names.begin(), names.end()}, "|"));
}

CommandUsage usage_of(const CLI::App& app) {
  CommandUsage usage{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    (option->get_positional() ? usage.positionals : usage.flags)
        .push_back({option->get_name(), option->get_description(),
                    option->get_items_expected_max() > 0, option->get_type_name()});
  }
  for (const CLI::App* command : app.get_subcommands({}))
    usage.commands.push_back(usage_of(*command));
  return usage;
}

class CommandLine {
 public:
  CommandLine()
      : app_("Finds the fastest correct kernels, for layers and for whole models.", "hone") {
    app_.require_subcommand(0, 1);
    add_common(app_);
    add_model_commands();
    add_tune();
    add_kernel_commands();
    add_listings();
    add_database_commands();
    add_admin_commands();
    add_help_commands();
    add_version_flag(app_);
  }

  int run(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const CommandUsage usage = usage_of(app_);
    if (!words.empty() && words[0] == "__complete") {
      std::cout << completions(usage, {words.begin() + 1, words.end()});
      return 0;
    }
    if (const Position at = position_after(usage, words); !at.complaint.empty())
      reject("{}", at.complaint);
    if (const std::optional<int> status = parse_command_line(app_, argc, argv)) return *status;
    if (app_.got_subcommand("help")) return show_help(usage);
    if (app_.got_subcommand("completion")) {
      std::cout << completion_script(shell_);
      return 0;
    }
    for (const auto& [command, function] : commands_) {
      if (!command->parsed()) continue;
      // These may stand before the command too, where the parser takes them for other options.
      for (const char* flag : {"--db", "--server"}) {
        if (command->count(flag) + app_.count(flag) > 1) reject("{} is given twice", flag);
      }
      const bool names_file = command->count("--db") + app_.count("--db") > 0;
      if (names_file && !options_.server.empty()) reject("--db and --server cannot go together");
      if (!names_file && options_.server.empty())
        options_.server = environment_variable("HONE_SERVER").value_or("");
      if (options_.database.empty()) reject("--db needs a file's name");
      const bool has_model = std::ranges::any_of(options_.inputs, is_model);
      // Between two runs of a layer, the rest of its network goes through the caches.
      options_.settings.cache = options_.cache.value_or(has_model ? Cache::cold : Cache::warm);
      options_.settings.strategy = options_.strategy.value_or(Strategy::automatic);
      options_.model.is_for_gpu =
          has_model && !std::ranges::all_of(options_.choices(), is_host, &TargetChoice::backend);
      return function(options_);
    }
    std::fputs(app_.help().c_str(), stderr);
    return 2;
  }

 private:
  int show_help(const CommandUsage& usage) {
    const Position at = position_after(usage, topic_);
    if (!at.complaint.empty()) reject("{}", at.complaint);
    if (!at.arguments.empty()) reject("`{}` has no commands of its own", at.path);
    app_.clear();  // Or its help would be that of the command that was parsed.
    const CLI::App* command = &app_;
    for (const std::string& word : topic_) command = command->get_subcommand(word);
    std::cout << command->help(topic_.empty() ? "" : at.path.substr(0, at.path.rfind(' ')));
    return 0;
  }

  void add_help_commands() {
    app_.add_subcommand("help", "Show the commands, or one command's options")
        ->add_option("COMMAND", topic_, "Such as tune, or db merge")
        ->type_name("");
    CLI::App* completion =
        app_.add_subcommand("completion", "Print a shell's script for completion");
    add_word_option<Shell>(*completion, "SHELL", shell_, "Which shell it is for");
    completion->get_option("SHELL")->required();
  }

  void add_common(CLI::App& command) {
    command.add_option("--db", options_.database, "The database (hone.db)")->type_name("FILE");
    command
        .add_option(
            "--server", options_.server,
            "A join string, @FILE with one, or unix:PATH, in place of a database ($HONE_SERVER)")
        ->type_name("ADDRESS");
    command.add_flag_callback(
        "--insecure", [this] { options_.insecure = true; },
        "Allow a loopback HOST:PORT, with no TLS and no token");
    command.add_flag_callback(
        "--json", [this] { options_.json = true; }, "Print JSON");
  }

  CLI::App& add(const std::string& name, CommandFunction function, const std::string& help,
                CLI::App* parent = nullptr) {
    CLI::App& command = *(parent != nullptr ? parent : &app_)->add_subcommand(name, help);
    commands_.emplace_back(&command, function);
    add_common(command);
    return command;
  }

  void add_model_sizes(CLI::App& command) {
    ModelOptions& model = options_.model;
    const auto add_sizes = [&](const char* flag, auto take, const char* form, const char* help) {
      const auto take_all = [&model, take](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) take(text, model);
      };
      command.add_option_function<std::vector<std::string>>(flag, take_all, help)
          ->allow_extra_args(false)
          ->type_name(form);
    };
    add_sizes("--dim", add_size, "NAME=N|LOW:HIGH", "A model's dynamic size, or its range");
    add_sizes("--input-shape", add_input_shape, "NAME=AxB...", "The shape of a model's input");
  }

  void add_inputs(CLI::App& command, bool required = true) {
    command
        .add_option("INPUT", options_.inputs,
                    "A workload's text, a list of workloads, an ONNX model, or a kernel's T1 file")
        ->type_name("")
        ->required(required);
    const auto take_sizes = [this](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) add_kernel_sizes(text, options_.kernel_sizes);
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--size", take_sizes, "For a kernel of your own, one or more sizes (its ProblemSize)")
        ->allow_extra_args(false)
        ->type_name("AxB,...");
    add_model_sizes(command);
    ModelOptions& model = options_.model;
    add_word_option<Layout>(command, "--layout", model.layout,
                            "For a model's convolutions (its own, nchw)");
    std::vector<std::string> dtypes(kDataTypes.size());
    std::ranges::transform(kDataTypes, dtypes.begin(), [](DataType each) { return name(each); });
    command
        .add_option_function<std::string>(
            "--dtype",
            [&model](const std::string& word) { model.dtype = parse_dtype("--dtype", word); },
            "For a model's layers (their own)")
        ->type_name(join(dtypes, "|"));
  }

  void add_target(CLI::App& command, bool several = false) {
    command
        .add_option("--target", options_.targets,
                    "cpu (the default), cuda, opencl, or a target's name")
        ->allow_extra_args(false)
        ->expected(1, several ? CLI::detail::expected_max_vector_size : 1)
        ->type_name("T");
    command
        .add_option("--isa", options_.isa,
                    "An instruction set, such as avx512vnni, avx2 or neon (the widest there is)")
        ->type_name("ISA");
    add_number_option(command, "--threads", options_.threads, 1, kMaxThreads,
                      "Threads (the target's usable cores)");
  }

  void add_family(CLI::App& command) {
    command
        .add_option_function<std::string>(
            "--family",
            [this](const std::string& name) { options_.settings.family = printable(name); },
            "Only this family of kernels")
        ->type_name("F");
    // Callbacks run in the order of the options, so this one sees the family.
    add_plain_sums(command);
  }

  void add_plain_sums(CLI::App& command) {
    command.add_flag_callback(
        "--plain-sums",
        [this] { options_.settings.family = with_plain_sums(options_.settings.family); },
        "No fast algorithm, such as Winograd's");
  }

  void add_lookup(CLI::App& command, bool several_targets = false) {
    add_inputs(command);
    add_target(command, several_targets);
    add_family(command);
    add_word_option<Cache>(command, "--cache", options_.cache,
                           "Whether the weights are in cache (warm; for a model, cold)");
    add_max_error(command);
  }

  void add_max_error(CLI::App& command) {
    command
        .add_option_function<double>(
            "--max-error", [this](double bound) { options_.settings.max_error = bound; },
            "The bound on max|y - ref| / max|ref| (1e-4; for an f16 output 1e-3, for bf16 5e-3)")
        ->type_name("E");
  }

  void add_require(CLI::App& command) {
    command
        .add_option_function<std::string>(
            "--require", [this](const std::string&) { options_.require_exact = true; },
            "Fail instead of using any other match")
        ->type_name("")
        ->check(CLI::IsMember({"exact"}));
  }

  CLI::App& add_model_command(const std::string& name, CommandFunction function,
                              const std::string& help) {
    CLI::App& command = add(name, function, help);
    command.add_option("MODEL", options_.inputs, "An ONNX file")
        ->type_name("")
        ->expected(1)
        ->allow_extra_args(false)
        ->required();
    add_model_sizes(command);
    add_target(command);
    add_plain_sums(command);
    add_max_error(command);
    command
        .add_option("--inputs", options_.input_arrays,
                    "A .npz file of inputs to time and check it on (random ones)")
        ->type_name("FILE");
    return command;
  }

  void add_library_place(CLI::App& command, bool required = true) {
    command.add_option("--name", options_.name, "The prefix of its functions")
        ->type_name("NAME")
        ->required(required);
    command.add_option("--out", options_.out, "The folder to write")
        ->type_name("DIR")
        ->required(required);
    command
        .add_option_function<std::string>(
            "--arch",
            [this](const std::string& word) {
              options_.architecture = parse_enum<Architecture>("--arch", word);
            },
            "Of the machine that a GPU is in (aarch64 for a Mali, or else this one's)")
        ->type_name("x86_64|aarch64");
  }

  void add_model_commands() {
    CLI::App& compile = add_model_command("compile", compile_command,
                                          "Tune a whole model, and write it as a C library");
    add_library_place(compile, false);
    compile.get_option("--name")->needs("--out");
    compile.get_option("--out")->needs("--name")->description(
        "The folder to write; without one, the model is only tuned");
    add_number_option(compile, "--trials", options_.settings.trials, 1, 1'000'000'000,
                      "New trials for each of the slowest layers, in place of the race");
    compile.get_option("--isa")->description(
        "Instruction sets, such as avx2,avx512, of which `open` takes the widest that runs");
    const auto read_time = [this](const std::string& text) {
      options_.tuning_seconds = text == "0" || text == "0s" ? 0 : parse_duration(text);
    };
    compile
        .add_option_function<std::string>("--time", read_time,
                                          "To tune what the database lacks, or 0 for none (2m)")
        ->type_name("DURATION");
    compile.add_flag("--retune", options_.retunes,
                     "Tune again, even if the database has this model");
    add_model_command("profile", profile_command,
                      "Show a whole model's time by node, beside the roofline");
  }

  void add_tune() {
    CLI::App& tune = add("tune", tune_command, "Search for the fastest kernels, and store them");
    JobSettings& settings = options_.settings;
    add_lookup(tune, true);
    add_number_option(tune, "--trials", settings.trials, 1, 1'000'000'000,
                      "New trials for each workload");
    add_duration_option(tune, "--time", settings.seconds, "For the whole job, such as 90s or 5m");
    add_number_option(tune, "--priority", settings.priority, -kMaxPriority, kMaxPriority,
                      "Each step doubles its share of a target's workers (0)");
    add_word_option<Strategy>(tune, "--strategy", options_.strategy, "How to search (auto)");
    add_number_option(tune, "--seed", settings.seed, 0, INT64_MAX,
                      "For the search's random choices (0)");
    tune.add_flag_callback(
        "--no-early-stop", [&] { settings.early_stop = false; }, "Search on through a plateau");
    const auto take_name = [this](const std::string& name) {
      validate_job_name(name);
      options_.job_name = name;
    };
    tune.add_option_function<std::string>("--name", take_name, "The job's name (its input's)")
        ->type_name("NAME");
    tune.add_flag("--unverified", options_.unverified,
                  "Tune a kernel of your own that has no reference");
    CLI::Option* detach =
        tune.add_flag("--detach", options_.detach, "Print the job's number and leave it running");
    tune.add_flag("--stale", options_.stale,
                  "Tune again the bests whose code, compiler or driver has changed")
        ->excludes(detach);
    tune.get_option("INPUT")->required(false);
  }

  void add_kernel_commands() {
    CLI::App& best = add("best", best_command, "Show the best known kernel, or list all bests");
    add_lookup(best);
    best.get_option("INPUT")->required(false);
    add_require(best);

    CLI::App& run = add("run", run_command,
                        "Run a model or your own kernel on .npz files, or a layer on .npy files");
    add_lookup(run);
    add_require(run);
    run.add_option("--inputs", options_.input_arrays,
                   "A .npz file with the inputs of a model or of your own kernel, by name")
        ->type_name("FILE");
    run.add_option("--outputs", options_.output_arrays, "The .npz file to write its outputs to")
        ->type_name("FILE");
    const auto add_tensor = [&](const char* flag, Role role, const char* help) {
      run.add_option(flag, options_.tensors[role], help)->type_name("FILE");
    };
    add_tensor("--input", Role::input, "The input, or a GEMM's A");
    add_tensor("--weights", Role::weights, "The weights, or a GEMM's B");
    add_tensor("--query", Role::query, "For attention");
    add_tensor("--key", Role::key, "For attention");
    add_tensor("--value", Role::value, "For attention");
    add_tensor("--mask", Role::mask, "For attention with a mask of its own");
    add_tensor("--bias", Role::bias, "For epilogue=bias");
    add_tensor("--add", Role::residual, "For epilogue=add");
    run.add_option("--quant", options_.quant, "A .npz file of scales and zero points, or of ranges")
        ->type_name("FILE");
    add_tensor("--output", Role::output, "Where to write the result");
    run.add_option("--set", options_.knobs,
                   "Change a knob; the others take the nearest valid values")
        ->allow_extra_args(false)
        ->type_name("KNOB=VALUE");

    CLI::App& library =
        add("export", export_command, "Write the best known kernels as a C library");
    add_lookup(library);
    add_require(library);
    add_library_place(library);
  }

  void add_listings() {
    CLI::App& workloads = add("workloads", workloads_command, "List workloads in canonical form");
    add_inputs(workloads);
    workloads
        .add_option("--target", options_.targets, "List a model's layers as this target gets them")
        ->allow_extra_args(false)
        ->type_name("T");

    CLI::App& space =
        add("space", space_command, "Show a workload's families, knobs and constraints");
    add_inputs(space);
    add_target(space);
    add_family(space);

    CLI::App& trials = add("trials", trials_command, "List stored trials");
    add_inputs(trials, false);
    add_target(trials);
    add_family(trials);
    add_number_option(trials, "--job", options_.job, 1, INT64_MAX, "Only this job's");
    add_word_option<TrialFormat>(trials, "--format", options_.format,
                                 "Print T4 JSON, or CSV for a spreadsheet");

    add("jobs", jobs_command, "List jobs");
    add_number_option(add("watch", watch_command, "Follow a job to its end, and show its results"),
                      "JOB", options_.job, 1, INT64_MAX, "Its number (the latest)");
    add_number_option(add("cancel", cancel_command, "Stop a job, keeping what it has found"), "JOB",
                      options_.job, 1, INT64_MAX, "Its number")
        ->required();
    CLI::App& report =
        add("report", report_command, "Write a job's charts and results as one HTML file");
    add_number_option(report, "JOB", options_.job, 1, INT64_MAX, "Its number (the latest)");
    report.add_option("--out", options_.out, "The file to write (hone-job-JOB.html)")
        ->type_name("FILE");
    add("workers", workers_command, "List attached workers and their targets");
    add("doctor", doctor_command, "Show what this machine can tune on, or why not");
  }

  void add_database_commands() {
    CLI::App* db = app_.add_subcommand("db", "Look after the database, or take a snapshot")
                       ->require_subcommand(1);
    add("check", check_command, "Verify the database and all its records", db);
    CLI::App& merge = add("merge", merge_command, "Add other databases' records to this one", db);
    merge.add_option("OTHER", options_.inputs, "A database")->type_name("")->required();
    merge.add_flag("--trust-code", options_.trust_code,
                   "Also take kernels whose code this release does not generate");
    add("backup", backup_command, "Write a checked copy, even while a server runs", db)
        .add_option("--out", options_.out, "A new file")
        ->type_name("FILE")
        ->required();
    add_duration_option(add("prune", prune_command, "Remove old trials, keeping every best", db),
                        "--older-than", options_.older_than_seconds, "Such as 30d")
        ->required();
    CLI::App& strike =
        add("strike", strike_command, "Remove all that a worker measured or compiled", db);
    strike.add_option("--worker", options_.suspect.worker, "A worker's name, or its host's")
        ->type_name("NAME");
    strike.add_option("--token", options_.suspect.token, "A token's name; it is revoked too")
        ->type_name("NAME");
    CLI::App& snapshot = add("snapshot", snapshot_command,
                             "Write the file that libhone reads, of all bests or of some", db);
    add_inputs(snapshot, false);
    add_target(snapshot, true);
    snapshot.add_option("--out", options_.out, "The file to write")->type_name("FILE")->required();
    snapshot.add_flag("--prebuild", options_.prebuild,
                      "Add compiled code, for machines without a compiler");
  }

  void add_admin_commands() {
    CLI::App* token = app_.add_subcommand("token", "Make, list or revoke a server's tokens")
                          ->require_subcommand(1);
    CLI::App& create =
        add("create", create_token_command, "Make a token, and print its join string", token);
    add_word_option<TokenRole>(create, "--role", options_.role, "What it may do (read)");
    create.add_option("--out", options_.out, "Write it to a file that only you can read")
        ->type_name("FILE");
    add("list", list_tokens_command, "List the tokens' names and roles", token);
    for (CLI::App* command :
         {&create, &add("revoke", revoke_token_command, "Refuse a token from now on", token)})
      command->add_option("NAME", options_.name, "The token's name")->type_name("")->required();
  }

  CLI::App app_;
  Options options_;
  std::vector<std::string> topic_;
  Shell shell_ = Shell::bash;
  std::vector<std::pair<CLI::App*, CommandFunction>> commands_;
};

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  return hone::CommandLine().run(argc, argv);
} catch (const std::exception& error) {
  return hone::report("hone", error);
}
