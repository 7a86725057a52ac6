/** Task graphs, execution plans, grids and devices. Start at {@link uk.ac.manchester.tornado.api.TaskGraph}. */
package uk.ac.manchester.tornado.api;
