# @package views.measures
_target_: planum.views.measures.MeasuresView
inverter: ${inversion}  # for the speed and range of the tract variables
