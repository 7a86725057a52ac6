/**
 * Sorts, scans, Fourier transforms and linear algebra, written in Java on {@link dev.updraft.Group}.
 *
 * <p>Each routine is an ordinary static method. In a task it runs on the task's device, and called directly it runs on
 * the host's cores, with the same bits. Bad input throws an exception and changes nothing.
 *
 * <p>The compiler leaves out the index checks of this package's own code, so every public method validates all that
 * its indices depend on.
 */
package dev.updraft.algorithms;
