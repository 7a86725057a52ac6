package programs;

import java.util.function.Function;

/** A named program. The factory sets it up, at the large size if it is given true. */
public record Entry(String name, Function<Boolean, Job> factory) {}
