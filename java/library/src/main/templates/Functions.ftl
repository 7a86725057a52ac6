<@java package="dev.updraft" name="Functions">
/** The shapes of method whose value {@link Updraft#call} returns, from one parameter to twenty. */
public final class Functions {
    private Functions() {}
<#list 1..20 as n>

    /** A method with ${n} parameter<#if n gt 1>s</#if> and a value. */
    @FunctionalInterface
    public interface Function${n}<${(1..n)?map(i -> "T${i}")?join(", ")}, R> {
        /** Makes the call as plain Java. */
        R apply(${(1..n)?map(i -> "T${i} arg${i}")?join(", ")});
    }
</#list>
}
</@java>
