from django import template

from crowd.models.recruitment import format_money

register = template.Library()
register.filter("money", format_money)
