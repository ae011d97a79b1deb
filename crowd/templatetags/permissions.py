from django import template

from crowd.permissions import can_change_study_state

register = template.Library()
register.filter(can_change_study_state)
