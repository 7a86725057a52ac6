package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;

/** One whole problem. Every execution does the same work: in-place inputs are restored by a copy. */
interface Program {
    /** Adds the tasks. Arrays that no transfer names are uploaded once. */
    TaskGraph tasks(TaskGraph graph);

    /** The same methods, called directly. */
    void onJvm();

    /** The arrays that hold the answer. The first gives the checksum that programs/science.py also prints. */
    Object[] results();

    /** An error measure that does not need a second full run. It must be at most {@link #limit()}. */
    double error();

    default double limit() {
        return 1e-10;
    }

    /** Allowed difference from the JVM, relative to the largest element. Zero asks for the same bits. */
    default double tolerance() {
        return 0;
    }
}
