package programs;

import java.util.List;
import java.util.function.BooleanSupplier;
import uk.ac.manchester.tornado.api.TaskGraph;

/** A graph to time, the check of what it computes, and the arrays that the check reads. */
public record Job(TaskGraph graph, BooleanSupplier check, List<Object> results) {
    public Job(TaskGraph graph, BooleanSupplier check, Object... results) {
        this(graph, check, List.of(results));
    }
}
