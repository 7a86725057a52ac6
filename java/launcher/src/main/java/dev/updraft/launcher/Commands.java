package dev.updraft.launcher;

import picocli.CommandLine;

/** How both commands read their arguments. */
final class Commands {
    private Commands() {}

    static CommandLine parser(Object command) {
        return new CommandLine(command)
                .setCaseInsensitiveEnumValuesAllowed(true)
                // The value of --jvm is itself a list of options.
                .setAllowOptionsAsOptionParameters(true)
                .setOverwrittenOptionsAllowed(true)
                .setExpandAtFiles(false)
                .setParameterExceptionHandler((problem, _) -> {
                    CommandLine line = problem.getCommandLine();
                    String name = line.getCommandName();
                    line.getErr().println(name + ": " + problem.getMessage());
                    line.getErr().println("Run '" + name + " --help' for the flags.");
                    return CommandLine.ExitCode.USAGE;
                });
    }
}
