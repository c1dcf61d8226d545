/* One line kept at the bottom of the terminal, below whatever the program prints. */
#pragma once

/* All zeros is a line that is not shown. */
struct status_line {
    int rows; /* of the terminal, while it is shown */
};

/* Does nothing unless standard error is a terminal that we may draw on. */
void status_line_show(struct status_line *line, const char *text);
void status_line_hide(struct status_line *line);
