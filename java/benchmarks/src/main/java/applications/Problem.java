package applications;

import uk.ac.manchester.tornado.api.TaskGraph;

/** A whole program. Every execution does the same work. */
interface Problem {
    TaskGraph tasks(TaskGraph graph);

    void onJvm();

    Object[] results();

    /** The largest error allowed, relative to a result's largest magnitude; 0 means bit for bit. */
    double tolerance();
}
