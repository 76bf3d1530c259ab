"""The finding codes of the core. A rule from `tvmreg_checks` explains its own."""

CODES = {
    "bad-artifact": "The file is no library or tar, or is cut off or damaged.",
    "bad-build-name": "A build's name becomes a file's name, and this one cannot. Rename the "
    "build.",
    "bad-choice": "The value is not one that the option allows. The hint lists those.",
    "bad-decision": "A trace's decision is missing, or does not fit its instruction.",
    "bad-device": "The file describes no device, or is a damaged or newer device file.",
    "bad-input": "An input for verify or for a loaded model names no parameter, does not fit it, "
    "or makes the result undefined.",
    "bad-instruction": "An instruction has the wrong number or type of inputs, attrs or outputs.",
    "bad-line": "TVM's own JSON reader refuses this line of a tuning database, or loses a part.",
    "bad-lock": "The lock file is damaged, edited or of a newer format. Run `tvmreg lock`.",
    "bad-manifest": "The artifact's manifest is damaged, or of a newer format.",
    "bad-model": "The model's file cannot be read, run or imported, or gives no IRModule.",
    "bad-profile": "The profile of a TVM is missing or damaged. `tvmreg learn` writes it anew.",
    "bad-record": "A tuning record has the wrong shape, or a bad workload, timing or argument.",
    "bad-shape": "A --shape names no input of the model, or does not fit that input.",
    "bad-signature": "The signature cannot be read, or breaks a rule of TVM's types.",
    "bad-syntax": "The text cannot be read. The message says where it goes wrong.",
    "bad-trace": "A trace is not a list of instructions and a list of decisions, or is empty.",
    "bad-value": "The option's pattern or validator refuses the value, or JSON cannot hold it.",
    "bad-variable": "A trace's variable is used too early, made twice, or of the wrong sort.",
    "bad-workload": "A workload of a tuning database is cut off, or is no saved module.",
    "blank-line": "A blank line in a tuning database crashes TVM. Delete it.",
    "call-argument": "An argument is of another sort, data type or rank than its parameter.",
    "call-arity": "The call has too many or too few arguments.",
    "call-dimension": "The call's dimensions conflict, or its result would have a negative one.",
    "cannot-build": "The target lacks what its compiler must know, or that compiler lacks the "
    "target.",
    "cannot-learn": "No TVM answered. Name its Python with --python, or its module with --import.",
    "cannot-link": "The linker cannot link for this system. Choose another in link.linker.",
    "cannot-tell": "One side's instruction set or GPU is not known, so the answer is unknown.",
    "changed-meaning": "Later releases read this instruction otherwise. Tune again there.",
    "changed-value": "A pipeline changed a value inside the model, and the result did not show it "
    "for these inputs.",
    "compile-failed": "TVM or a device's compiler failed or crashed. --verbose shows the full log.",
    "cycle": "Tags, builds or lowerings refer to each other in a circle. Break it.",
    "detector-absent": "The tool that finds these devices is not installed.",
    "detector-failed": "The tool that finds these devices failed, hung or printed nonsense.",
    "device-lacks": "The code may use instructions or a vector length that the device lacks. "
    "`verify --on` shows whether this model does.",
    "does-not-run": "The code cannot be loaded or launched on the device.",
    "embedded-source": "Without a GPU's driver, relax.build embeds CUDA source, not code for "
    "arch. Use `tvmreg build` or BuildConfig.compile.",
    "emulated-cpu": "The CPU that ran the code has more instructions than the device. `runs-on` "
    "compares those.",
    "evaluators-differ": "onnxruntime and ONNX's reference evaluator give a node different "
    "results. The library gives the latter's.",
    "feature-collision": "Lowering would overwrite a feature. Rename the option or the feature.",
    "feature-overridden": "A given feature.* value differs from the one that follows from the "
    "other options, which wins. Change those options instead.",
    "foreign-file": "A file that tvmreg did not write is in the place of an artifact or a schema. "
    "`build --force` replaces it.",
    "function-not-provided": "No target or runtime of the build has this function. Add one.",
    "generic-cpu": "The target names no CPU, so its code uses only what every CPU of its "
    "architecture has. Set mcpu for faster code.",
    "guessed-sizes": "The model has open sizes, so it was timed with some that may not be yours.",
    "host-replaced": "A build has one host, so this target loses its own. Give the host once.",
    "idle-component": "A plugin's runtime or executor has no callback, so it does not change the "
    "library.",
    "ignored-attribute": "The chosen TVM release ignores this attribute or pool. Remove it.",
    "ignored-link": "This build gives an archive, which tvmreg does not link. Remove link.",
    "impure-call": "An impure function is called as a pure one, which TVM may delete.",
    "kind-beside-tag": "Beside kind, tag is only a label and sets nothing. Remove kind to get "
    "the tag's options.",
    "link-failed": "The linker failed, or its library is not as asked. --verbose shows the full "
    "log.",
    "lock-drift": "--locked was given, and the lock file is absent or out of date. Run `tvmreg "
    "lock`.",
    "misfit-executor": "The executor cannot build this model. The message says what is in its way.",
    "misfit-model": "The build chooses something that only Relay has and the model is in Relax, "
    "or the reverse.",
    "misplaced-attribute": "The attribute belongs to another scope: function, module or kind.",
    "missing-codegen": "The installed TVM, or its LLVM, cannot generate code for this target.",
    "missing-option": "A required key is not given. Add it.",
    "missing-plugin": "A plugin's code is needed, and did not come with the pickle or lock file. "
    "Install the plugin and resolve the config again.",
    "missing-tool": "A program or a package that the build needs is not installed.",
    "mixed-architectures": "The members of a tar are for different machines, so they cannot be "
    "linked.",
    "mixed-models": "A folder holds libraries of different versions of one model, so `select` "
    "could choose an old one.",
    "name-clash": "Two plugins declare one name, so neither has it. Uninstall or disable one.",
    "needs-a-build": "A runtime's or executor's flag, or a list of targets, stands where one "
    "target is wanted. Use build_config or a build file.",
    "needs-python": "The library calls a function that only TVM's Python package registers.",
    "newer-release": "tvmreg does not know this release. Give a profile of it, or upgrade.",
    "no-artifact": "No artifact in the folder is known to run on the device.",
    "no-lowering": "TVM lacks the kind, and its plugin does not say what to build instead.",
    "not-expressible": "The tool or format cannot say this target, and tvmreg guesses nothing.",
    "not-in-release": "The chosen TVM release lacks this. Choose a release that has it, with tvm.",
    "not-learned": "TVM crashed on this question or refused it, so the profile lacks the answer.",
    "not-linked": "This build gives objects or sources, for you to link. The hint says how.",
    "not-read": "migrate passed over this submodule or link. Name it, to migrate it too.",
    "not-run": "The artifact could not be run here, so nothing is proven. The hint says what it "
    "takes.",
    "not-stated": "One side leaves a fact about its software unstated, so that was not compared.",
    "old-form": "A record is in an older form than its database's release can load.",
    "old-target": "TVM no longer takes this, and migrate cannot convert it with certainty.",
    "other-build": "The artifact was not made by the build that is to verify it, or the "
    "header beside it is another library's.",
    "other-device": "The code runs on one of the machine's accelerators, but not on the first.",
    "other-release": "Only the TVM release that wrote a workload or an index map can load it.",
    "out-of-range": "The number is outside the option's bounds.",
    "over-limit": "The input is too large or too deeply nested.",
    "plugin-changed-input": "A plugin's canonicalizer changed its argument instead of returning "
    "a new dict. It had a copy, so no harm was done.",
    "plugin-error": "A plugin's code crashed or gave something invalid. Tell its author, or "
    "disable it with TVMREG_DISABLE_PLUGINS. --debug shows the traceback.",
    "pool-target": "A pool names a target that the build lacks. Name one of the build's by its "
    "kind.",
    "pool-too-small": "The model does not fit the build's memory pools. Give larger ones, or a "
    "smaller model.",
    "refused-attribute": "A build may not set this attribute. The hint says why.",
    "refused-by-tvm": "The installed TVM refuses the config. Resolve it for that release.",
    "refused-config": "The kind's canonicalizer refuses this combination of options.",
    "renamed-option": "The option has a new name, and the value was carried over. Use that name.",
    "repaired-name": "A name had one sure meaning, and was read as that. Use the clean spelling.",
    "repaired-value": "A value had one sure meaning, and was read as that. Use the clean spelling.",
    "repeated-key": "A key is given twice, perhaps in two spellings. Keep one.",
    "repeated-value": "Two pools have one name, or two functions one symbol. Rename one.",
    "repeated-workload": "A workload stands twice, so TVM would file new records under wrong ones.",
    "replay-failed": "The schedule refused an instruction. The trace may be another workload's.",
    "rounding-adds-up": "Each kernel is within tolerance, but the model magnifies their rounding.",
    "run-failed": "The artifact did not load, crashed, raised an error or hung.",
    "several-targets": "relax.build takes one target. Make one build for each.",
    "signature-mismatch": "A function or a call's stated result does not fit the signature.",
    "slow-kernel": "The pipeline has no rule for some kernels that hold much of the work, so they "
    "keep their plain loops.",
    "tag-option-dropped": "The tag sets an option that the chosen TVM release lacks, so it was "
    "left out.",
    "tuning-coverage": "How many kernels have a tuning record for this target. The others are "
    "untuned.",
    "unbound-kernel": "A GPU's kernel binds no thread, so TVM compiles it for the host.",
    "unchecked-kernel": "A kernel gave only NaN, or the reference has none like it.",
    "undeclared-attribute": "No plugin declares this attribute, so it is set without a check.",
    "undefined-symbol": "The library needs a symbol that neither TVM's runtime nor its libraries "
    "have.",
    "unknown-attribute": "The attribute looks like a misspelling, which TVM would silently ignore.",
    "unknown-build": "The file has no build of this name.",
    "unknown-code": "A name in ignore is no finding code, so it silences nothing.",
    "unknown-executor": "No plugin declares this executor. See `tvmreg list-executors`.",
    "unknown-function": "The module lacks this function, or no plugin declares it.",
    "unknown-instruction": "No plugin declares this kind of instruction, or stock TVM lacks it.",
    "unknown-kind": "No plugin declares this target kind. See `tvmreg list-targets`.",
    "unknown-linker": "No plugin declares this linker.",
    "unknown-option": "No such key may stand here. See `tvmreg describe`.",
    "unknown-pass-option": "TVM has no pass, or no pass option, of this name.",
    "unknown-pipeline": "Neither a plugin nor TVM has a pipeline of this name, or it needs "
    "arguments.",
    "unknown-record": "The database has no record on this line, or none for this target.",
    "unknown-release": 'tvm takes a release such as "0.27", the path of a profile, or "installed".',
    "unknown-runtime": "No plugin declares this runtime. See `tvmreg list-runtimes`.",
    "unknown-tag": "No plugin or build file declares this tag. See `tvmreg list-tags`.",
    "unknown-toolchain": "No plugin declares this tool.",
    "unreadable-file": "The file cannot be opened, or holds no text.",
    "unsteady-timing": "The times did not settle, so another run may give another median.",
    "unsupported-operator": "The importer lacks an operator of the model.",
    "unwritable-file": "The file cannot be written. What was there before is kept.",
    "vectors-in-c": "For the kind c, Relay writes vector types that C lacks. Set the pass option "
    "tir.disable_vectorize.",
    "via-failed": "The command of --via did not reach the device, or the device "
    "could not take a file.",
    "wrong-result": "The artifact's numbers differ from the reference's by more than the "
    "tolerance.",
    "wrong-type": "The value is of another type than the option takes.",
}
