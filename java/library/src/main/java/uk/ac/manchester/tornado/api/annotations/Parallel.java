package uk.ac.manchester.tornado.api.annotations;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Promises, on a loop's counter, that the iterations are independent: {@code for (@Parallel int i = 0; i < n; i++)}.
 *
 * <p>The task still means what its sequential Java means. Code around the loop runs once, and a loop whose iterations
 * visibly depend on each other gives the result of Java's order. Where that takes running in order, a notice says so.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.LOCAL_VARIABLE, ElementType.TYPE, ElementType.TYPE_USE, ElementType.TYPE_PARAMETER})
public @interface Parallel {}
