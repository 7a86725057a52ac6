package uk.ac.manchester.tornado.api.annotations;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks an array, a variable or a field that a parallel loop accumulates into, as {@code r[0] = r[0] op x} with a sum,
 * product, minimum or maximum. The terms may be combined in any order, but in the same one on every run.
 *
 * <p>For an array parameter, each execution starts from the value that the host last wrote, never from the previous
 * execution's result.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.PARAMETER, ElementType.LOCAL_VARIABLE, ElementType.FIELD, ElementType.TYPE_USE})
public @interface Reduce {}
