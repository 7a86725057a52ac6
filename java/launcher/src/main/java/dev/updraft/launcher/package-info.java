/** The {@code tornado} and {@code tornado-test} commands. Each parses its flags and starts the JVM that does the work. */
package dev.updraft.launcher;
