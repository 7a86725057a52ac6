/** Compares random sequences of API calls with plain Java. */
package dev.updraft.model;
