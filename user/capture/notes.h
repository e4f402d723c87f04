/* Most notes are warnings. One that starts with these words is a finding, for the summary. */
#pragma once

#define STILL_WAITING_NOTE "still waiting: "
