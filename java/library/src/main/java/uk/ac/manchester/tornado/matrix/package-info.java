/** Linear algebra on the small matrices of the API. */
package uk.ac.manchester.tornado.matrix;
