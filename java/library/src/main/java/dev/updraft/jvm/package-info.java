/**
 * The JVM device: an engine that needs no driver, and the fallback for tasks that no device can run. Tasks run on the
 * host's own objects.
 *
 * <ul>
 *   <li>Memory: a {@code JvmGraph} keeps a {@code Copy} of each array that its tasks use, as the transfer modes require.
 *   <li>Analysis: {@code Analysis} interprets bytecode over {@code Fact}s to find its {@code Effects}. Whatever it
 *       cannot follow runs as written, in order.
 *   <li>Loops: {@code Outliner} makes a {@code MethodCopy} with each {@code CountedLoop} taken out. A {@code
 *       ParallelLoop} goes to the {@code Workers} only if its {@code Footprint} proves that its trips never meet.
 *   <li>Grids: a {@code WorkGroup} runs its {@code WorkItem}s in turn, as {@code Coroutine}s if they can wait.
 *       For subgroup operations, {@code Tracker} makes a copy that reports each item's {@code Progress}.
 * </ul>
 *
 * <p>These are one package so that {@code Internals}, which passes access checks, stays private to them.
 */
package dev.updraft.jvm;
