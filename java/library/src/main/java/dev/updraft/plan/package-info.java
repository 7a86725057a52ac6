/** The state behind task graphs and execution plans, and how it is handed to an engine. */
package dev.updraft.plan;
