package spellings;

import java.util.function.Supplier;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** One way to write a program: its task, the object that the task fills, and that object as an array of numbers. */
record Spelling(Task task, Object result, Supplier<Object> numbers) {
    Spelling(Task task, Object result) {
        this(task, result, () -> result);
    }
}
