/** What Updraft adds to TornadoVM's API: the one-line entry, and running a plan on other arguments. */
package dev.updraft;
