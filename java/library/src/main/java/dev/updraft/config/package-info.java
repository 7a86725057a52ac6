/** System properties and sizes, as people type them. */
package dev.updraft.config;
