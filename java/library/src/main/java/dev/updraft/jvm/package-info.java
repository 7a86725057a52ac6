/**
 * The JVM device: an engine that needs no driver, and the fallback for tasks that no device can run.
 *
 * <ul>
 *   <li>Memory: {@code JvmSession} and {@code JvmGraph} keep a {@code Buffer} for each array, and {@code ObjectGraph}
 *       hands a task copies of its objects that hold those buffers.
 *   <li>Analysis: {@code Analysis} interprets a task's bytecode over {@code Fact}s to find its {@code Effects}, from
 *       which {@code Dependences} judges each loop, and {@code Clashes} each run of one. Whatever it cannot follow runs
 *       as written, in order.
 *   <li>Loops: {@code Outliner} makes a {@code MethodCopy} with each {@code CountedLoop} taken out, for {@code ParallelLoop} to
 *       spread over the {@code Workers}.
 *   <li>Grids: a {@code WorkGroup} runs its {@code WorkItem}s in turn, as {@code Coroutine}s if they can wait.
 *       For subgroup operations, {@code Tracker} makes a copy that reports each item's {@code Progress}.
 * </ul>
 *
 * <p>These are one package so that {@code Internals}, which passes access checks, stays private to them.
 */
package dev.updraft.jvm;
