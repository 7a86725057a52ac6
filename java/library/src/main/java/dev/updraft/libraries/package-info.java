/**
 * What TornadoVM's library tasks mean. Each operation checks its arguments when it is made, runs as an ordinary task, and
 * describes the routine of NVIDIA's libraries that may replace it.
 */
package dev.updraft.libraries;
