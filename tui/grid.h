// Draws one slice of a value's sides, in panels that scroll together.
#pragma once

#include "page.h"
#include "tensor/sides.h"

enum panel {
	PANEL_ALL,
	PANEL_EAGER,
	PANEL_COMPILED,
	PANEL_DIFFERENCE,
	PANEL_FLOAT64,
	N_PANELS,
};

struct grid {
	int row_axis; // -1 where the tensor has too few
	int column_axis;
	enum panel zoom;
	struct scroll rows;
	struct scroll columns;
};

// The slice is the one through `element`, which is kept in sight.
void grid_draw(struct grid *grid, const struct sides *sides, int64_t element, struct area area);
// These take -1 for an axis of one element.
int64_t axis_size(const struct tensor *shape, int axis);
int64_t axis_index(const struct tensor *shape, int axis, int64_t element);
// The element whose index along one axis is `index`, and is otherwise the same.
int64_t axis_move(const struct tensor *shape, int axis, int64_t element, int64_t index);
