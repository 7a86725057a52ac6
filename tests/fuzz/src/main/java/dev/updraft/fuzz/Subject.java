package dev.updraft.fuzz;

import uk.ac.manchester.tornado.api.TaskGraph;

/** What a generated class implements. */
public interface Subject {
    /** Does the work on the JVM. */
    void call(Object[] arrays, Sizes sizes);

    /** Adds the same work to {@code graph}, as tasks named {@code t0}, {@code t1} and so on. */
    void addTasks(TaskGraph graph, Object[] arrays, Sizes sizes);
}
