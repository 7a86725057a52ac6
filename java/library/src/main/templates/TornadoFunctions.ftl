<#import "common/types.ftl" as types>
<@java package="${types.api}.common" name="TornadoFunctions">
/** The shapes of method that can be a task, from no parameters to twenty. */
public final class TornadoFunctions {
    /** Creates an instance, which has no use: this class only holds interfaces. */
    public TornadoFunctions() {}

    /** A task with no parameters. */
    @FunctionalInterface
    public interface Task {
        /** Runs the task as plain Java. */
        void apply();
    }
<#list 1..20 as n>
  <#assign generics = (1..n)?map(i -> "T" + i)?join(", "), parameters = (1..n)?map(i -> "T${i} arg${i}")?join(", ")>

    /** A task with ${n} parameter<#if n gt 1>s</#if>. */
    @FunctionalInterface
    public interface Task${n}<${generics}> {
        /** Runs the task as plain Java. */
        void apply(${parameters});
    }

    /** A call to a vendor's library with ${n} parameter<#if n gt 1>s</#if>. */
    @FunctionalInterface
    public interface LibraryTask${n}<${generics}> {
        /** Describes the call. */
        LibraryTaskDescriptor apply(${parameters});
    }
</#list>
}
</@java>
