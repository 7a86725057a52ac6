/** A differential fuzzer: generated kernels must give the JVM's answer on the default device. */
package dev.updraft.fuzz;
